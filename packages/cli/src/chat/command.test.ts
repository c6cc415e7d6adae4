import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { fixture, repository, scratchFolder } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";

const demo = ["demo", "--seed", "1", "--threads", "1"];
const turnsOf = (log) =>
  Array.from(log.matchAll(/Tokens: (\d+)\..* reused: (\d+) of (\d+)/g), ([, tokens, reused, prompt]) => ({
    tokens: Number(tokens),
    reused: Number(reused),
    prompt: Number(prompt),
  }));

test("without a terminal each line is a message, markers are text, and only replies go to standard output", async () => {
  const first = "Hello <|end_of_msg|>";
  const alone = JSON.parse((await k3(["run", ...demo, "--chat", "--json", first])).stdout);
  const { status, stdout, stderr } = await k3(["chat", ...demo, "--drafter", "none"], {
    input: `\uFEFF${first}\r\n\r\n/exit`,
  });
  expect(status).toBe(0);
  expect(stdout.split("\n")).toEqual([alone.text, expect.stringMatching(/\w/), ""]);
  expect(stderr).toContain(alone.reasoning);
  const [one, two] = turnsOf(stderr);
  expect(one.prompt).toBe(alone.stats.promptTokens);
  expect(two.reused).toBe(one.prompt + one.tokens - 1);
});

test("a piped chat that outgrows the context fails after the replies that fit", async () => {
  const input = `Hello\n${"and on ".repeat(200)}\nNever sent\n`;
  const { status, stdout, stderr } = await k3(["chat", ...demo, "--effort", "none", "--context", "400"], { input });
  expect(status).toBe(1);
  expect(stdout).toMatch(/^.+\n$/);
  expect(stderr).toMatch(/k3: Message 2: .* has \d{3} tokens, and the context limit is 400/);
});

test("piped UTF-16 is read with a byte order mark, and refused without", async () => {
  const chat = (input) => k3(["chat", ...demo, "--effort", "none", "--max-tokens", "8"], { input });
  const inputs = ["Café\r\n", Buffer.from("\uFEFFCafé\r\n", "utf16le"), Buffer.from("Hello\r\n", "utf16le")];
  const [plain, marked, bare] = await Promise.all(inputs.map(chat));
  expect([marked.status, marked.stdout, turnsOf(marked.stderr)]).toEqual([0, plain.stdout, turnsOf(plain.stderr)]);
  expect(bare).toEqual({ status: 1, stdout: "", stderr: expect.stringContaining("UTF-16 without a byte order mark") });
});

const PTY = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
const hasPty = spawnSync("python3", ["-c", "import os, pty; os.waitstatus_to_exitcode"]).status === 0;

function onTerminal(args, env) {
  const command = ["-c", PTY, process.execPath, join(repository, "packages/cli/bin/k3.js"), "chat", ...args];
  const { PATH, HOME, XDG_CACHE_HOME, XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_DATA_HOME } = process.env;
  const folders = { PATH, HOME, XDG_CACHE_HOME, XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_DATA_HOME };
  const child = spawn("python3", command, { env: { ...folders, TERM: "xterm-256color", ...env } });
  onTestFinished(() => child.kill());
  let screen = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
  });
  /** Types, and returns what is shown from then until `expected`. */
  async function type(keys, expected) {
    const from = screen.length;
    child.stdin.write(keys);
    await vi.waitFor(() => expect(screen.slice(from)).toMatch(expected), { timeout: 60_000, interval: 10 });
    return screen.slice(from);
  }
  return { type, closed: once(child, "close") };
}

const REPLIED = /reused: \d+ of \d+\./;

test.skipIf(!hasPty)("on a terminal a paste is one message, and the chat outlives Ctrl-C and overflow", async () => {
  const { type, closed } = onTerminal([...demo, "--drafter", "none", "--context", "6000"]);
  await type("", "\x1b[?2004h");
  const first = await type("\x1b[200~one\rtwo\r/exit\x1b[201~\r", REPLIED);
  expect(first).toContain("\x1b[2m");
  await type(`\x1b[200~${"and on ".repeat(2500)}\x1b[201~\r`, "Reading the prompt");
  await type("\x03", "Stopped. The message is not in the chat");
  await type(`\x1b[200~${"and on ".repeat(3500)}\x1b[201~\r`, "the context limit is 6000");
  const [one, two] = turnsOf(first + (await type("junk\x03Go on\r", REPLIED)));
  expect(two.reused).toBe(one.prompt + one.tokens - 1);
  expect(two.prompt).toBeLessThan(two.reused + 60);
  expect(turnsOf(await type("/clear\r/resend\r", REPLIED))[0].prompt).toBeLessThan(one.prompt);
  await type("\x04", "\x1b[?2004l");
  expect(await closed).toEqual([0, null]);
});

test.skipIf(!hasPty)("with NO_COLOR, words set the reasoning apart", async () => {
  const { type, closed } = onTerminal(demo, { NO_COLOR: "1" });
  await type("", "/help");
  const shown = await type("Hello\r/exit\r", REPLIED);
  expect(shown).toMatch(/\[reasoning\]\r\n.+\r\n\[end of reasoning\]\r\n\w/);
  expect(shown).not.toContain("\x1b[2m");
  expect(await closed).toEqual([0, null]);
});

test.skipIf(!hasPty)("a chat with a file is saved, and goes on as it would have", async () => {
  const [invoice, saved] = ["an invoice.txt", "chat.json"].map((name) => join(scratchFolder(), name));
  writeFileSync(invoice, "Total: 12");
  const flags = [...demo, "--max-tokens", "12"];
  const { type, closed } = onTerminal([...flags, "--effort", "none"]);
  await type("", "/help");
  await type("/load notes.txt\r", "no command, and was not sent");
  await type("/read nothing.txt\r", "no such file");
  await type(`/read '${invoice}'\r`, "before your next message");
  await type("/etc/hosts is full\r", REPLIED);
  await type(`/save ${invoice.replace(" ", "\\ ")}\r`, "exists and is no chat");
  await type(`/save ${saved}\r`, "Saved");
  const [next] = turnsOf(await type("Go on\r", REPLIED));
  await type(`/save ${saved}2\r/resume ${saved}\r`, "Messages so far: 2");
  await type(`/save ${saved}\r/exit\r`, "Saved");
  await closed;

  expect([statSync(saved).mode & 0o777, readFileSync(invoice, "utf8")]).toEqual([0o600, "Total: 12"]);
  const [{ messages }, later] = [saved, `${saved}2`].map((path) => JSON.parse(readFileSync(path, "utf8")));
  expect(messages[0].content).toEqual([
    { type: "file", file: { filename: "an invoice.txt", file_data: btoa("Total: 12") } },
    { type: "text", text: "/etc/hosts is full" },
  ]);
  const { stdout, stderr } = await k3(["chat", ...flags, "--resume", saved], { input: "Go on" });
  expect([stdout, turnsOf(stderr)[0].prompt]).toEqual([`${later.messages[3].content}\n`, next.prompt]);
});

test("the sample of a saved chat is resumed, and a later version is refused", async () => {
  const [sample, later] = [fixture("formats/chat.json"), join(scratchFolder(), "later.json")];
  writeFileSync(later, readFileSync(sample, "utf8").replace('"version":1', '"version":2'));
  const resume = (path) => k3(["chat", ...demo, "--max-tokens", "1", "--resume", path], { input: "Go on" });
  const [good, bad] = await Promise.all([sample, later].map(resume));
  expect(turnsOf(good.stderr)[0].prompt).toBeGreaterThan(JSON.parse(readFileSync(sample, "utf8")).computed[0].length);
  expect([bad.status, bad.stderr]).toEqual([1, expect.stringContaining("a later version of it. Update k3.")]);
});
