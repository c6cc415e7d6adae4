import { existsSync } from "node:fs";
import { announceTask } from "@k3-engine/expert-store/internal";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { paced, started, untilAborted } from "../src/http/client.test-support.ts";
import { replyText, scriptedModel } from "../src/models.test-support.ts";

const CHROMIUM = "/usr/bin/chromium";
const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 20 });

describe.skipIf(!existsSync(CHROMIUM))("the page (needs Debian's chromium)", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: CHROMIUM });
  });
  afterAll(() => browser.close());

  /** A page on a server whose model gives `reply`, as far as `allow` has let it. */
  async function visit(reply, { apiKey, tokens = Number.POSITIVE_INFINITY, ...device } = {}) {
    const [prompts, strays] = [[], []];
    const model = await scriptedModel((prompt) => {
      prompts.push(prompt);
      return replyText("Let me think.", reply);
    });
    let allow = (_: number) => {};
    const held = paced(model, async (_, signal) => {
      if (tokens <= 0) tokens = await Promise.race([new Promise((resolve) => (allow = resolve)), untilAborted(signal)]);
      tokens--;
    });
    const server = await started(held, { apiKey, modelName: "tiny" });
    const page = await browser.newPage(device);
    onTestFinished(() => page.close());
    page.on(
      "request",
      (request) => request.url().replace("blob:", "").startsWith(server.url) || strays.push(request.url()),
    );
    page.on("pageerror", (error) => strays.push(error));
    onTestFinished(() => expect(strays).toEqual([]));
    await page.goto(server.url);
    const button = (name) => page.getByRole("button", { name, exact: true });
    async function say(text) {
      await page.getByLabel("Message").fill(text);
      await button("Send").click();
    }
    const last = page.getByLabel("Reply").last();
    const shown = () => last.locator(".markdown").textContent();
    const ended = () => last.locator("footer").textContent();
    return { ...server, page, prompts, button, say, last, shown, ended, allow: (count) => allow(count) };
  }

  const LONG = "It was the best of times, ".repeat(20).trim();

  test("a reply streams with its reasoning folded, and a reload in mid-answer loses nothing", async () => {
    const { page, say, last, shown, ended, allow, prompts } = await visit(LONG, { tokens: 50 });
    await say("Hello");
    await eventually(() => last.textContent()).toMatch(/Writing 50 tokens · [\d.]+ a second · .+ left/);
    const before = await shown();
    expect([before.length > 10, LONG.startsWith(before), before === LONG]).toEqual([true, true, false]);
    expect(await page.getByText("Let me think.").isVisible()).toBe(false);
    await last.getByText("Reasoning").click();
    expect(await page.getByText("Let me think.").isVisible()).toBe(true);
    await page.getByText("1 running, 0 waiting").waitFor();

    await page.getByLabel("Message").fill("And then?");
    await page.reload();
    await eventually(shown).toBe(before);
    expect(await page.getByLabel("You").textContent()).toBe("Hello");
    allow(Number.POSITIVE_INFINITY);
    await ended();
    expect([await shown(), prompts.length]).toEqual([LONG, 1]);

    await page.getByLabel("Message").press("Enter");
    await eventually(() => prompts[1]).toMatch(/Hello.*Let me think\..*It was the best.*And then\?/s);
  });

  test("Stop ends the work and keeps the text, and an earlier chat opens again", async () => {
    const { page, say, button, shown, ended, health } = await visit(LONG, { tokens: 50 });
    await say("Hello");
    await eventually(shown).toContain("It was");
    await button("Stop").click();
    expect(await ended()).toMatch(/^Stopped · 50 tokens/);
    expect(await health()).toMatchObject({ requests: 0 });
    const text = await shown();
    await button("New chat").click();
    await page.reload();
    await page.getByLabel("Chats").selectOption("Hello");
    expect(await shown()).toBe(text);
  });

  test("a wrong key is named, and the right one opens the page and its batches", async () => {
    using _ = await announceTask({ kind: "batch", subject: "/private/out.jsonl" }, () => ({
      ...{ step: "answering", jobs: { done: 12, total: 20 }, secondsLeft: { low: 600, high: 1200 } },
    }));
    const { page, url, button, say, shown } = await visit("Hi.", { apiKey: "secret" });
    const routes = [
      ["GET", "status"],
      ...["GET", "PUT", "DELETE"].map((method) => [method, `answers/${"0".repeat(32)}`]),
    ];
    for (const [method, path] of routes) expect((await fetch(`${url}/page/${path}`, { method })).status).toBe(401);
    await page.getByLabel("API key").fill("guess");
    await button("Open").click();
    expect(await page.getByRole("alert").textContent()).toContain("That key is wrong");
    await page.getByLabel("API key").fill("secret");
    await button("Open").click();
    await say("Hello");
    await eventually(shown).toBe("Hi.");
    expect(await page.getByLabel("Activity").textContent()).toContain(
      "Batch out.jsonl 12 of 20 jobs · 10 min to 20 min left",
    );
  });

  test("Markdown is shown, and markup stays text, also on a phone", async () => {
    const markup = '<script>window.ran = 1</script> <img src="/x" onerror="window.ran = 1">';
    const links = "[run](javascript:window.ran=1) ![picture](https://example.invalid/a.png)";
    const table = `| a | b |\n| - | -: |\n| ${"wide".repeat(30)} | 1 < 2 & 3 |`;
    const phone = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };
    const { page, say, last, ended, button } = await visit(`${markup}\n\n- **bold** ${links}\n\n${table}`, phone);
    await say(markup);
    await ended();
    expect(await last.textContent()).toContain(markup);
    expect(await page.getByLabel("You").textContent()).toBe(markup);
    expect(await last.locator("li strong, td.right").allTextContents()).toEqual(["bold", "1 < 2 & 3"]);
    expect(await last.locator("a").allTextContents()).toEqual(["picture"]);
    expect(await page.locator("body script, body img").count()).toBe(0);
    expect(await page.evaluate("[window.ran, document.documentElement.scrollWidth]")).toEqual([undefined, 360]);
    await button("Activity").click();
    await page.getByText("Tokens a second").waitFor();
  });

  test("a file reaches the model, and a refused one can be taken out again", async () => {
    const { page, say, button, last, ended, prompts } = await visit("Twelve.");
    const file = (name, buffer) => ({ name, mimeType: "", buffer });
    const files = [
      file("note.txt", Buffer.from("Total: 12 €")),
      file("cut.png", Buffer.from("89504e470d0a1a0a", "hex")),
    ];
    await page.locator("input[type=file]").setInputFiles(files);
    await button("Remove cut.png").waitFor();
    await say("Total?");
    expect(await last.getByRole("alert").textContent()).toContain("cut.png");
    await page.reload();
    await button("Edit message").click();
    await button("Remove cut.png").click();
    await button("Send").click();
    await ended();
    expect(prompts).toEqual([expect.stringMatching(/Total: 12 €.*Total\?/s)]);
  });
});
