import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "@k3-engine/moe-runtime";
import type { ChatRequest } from "@k3-engine/tokenizer";
import { expect, test, vi } from "vitest";
import { repository } from "../../../tools/test-data.ts";
import { k3 } from "./cli.test-support.ts";

vi.setConfig({ testTimeout: 120_000 });

const demo = join(repository, "packages/cli/demo");
const heldOut = readFileSync(join(repository, "tools/demo/held-out.txt"), "utf8");
const pytorch = JSON.parse(readFileSync(join(repository, "tools/demo/held-out.json"), "utf8"));
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

async function perplexity(exact: boolean) {
  await using model = await loadModel(demo, { exact });
  const ids = model.info.encodePrompt(heldOut);
  expect(ids).toHaveLength(pytorch.tokens);
  const losses = [];
  for (let start = 0; start < ids.length - 1; start += pytorch.windowTokens) {
    const window = ids.slice(start, start + pytorch.windowTokens);
    let next = 1;
    for await (const logits of model.evaluate(window.slice(0, -1))) {
      losses.push(Math.log(logits.reduce((total, logit) => total + Math.exp(logit), 0)) - logits[window[next++]]);
    }
  }
  return Math.exp(sum(losses) / losses.length);
}

test("the folder takes at most 12 MB", () => {
  expect(sum(readdirSync(demo).map((file) => statSync(join(demo, file)).size))).toBeLessThanOrEqual(12_000_000);
});

test("held-out perplexity is within 1% of PyTorch's, and the default path within 1% of exact", async () => {
  const exact = await perplexity(true);
  expect(Math.abs(exact / pytorch.perplexity - 1)).toBeLessThan(0.01);
  expect(Math.abs((await perplexity(false)) / exact - 1)).toBeLessThan(0.01);
});

test('k3 run demo "It was" writes English, with experts read from disk', async () => {
  const { status, stdout, stderr } = await k3(["run", "demo", "It was", "--seed", "1", "--max-tokens", "128"]);
  expect(status, stderr).toBe(0);
  expect(stderr).toMatch(/Experts read from disk: [\d.]+ MB/);
  // The held-out pages serve as a small dictionary. Tokens drawn at random score about a quarter.
  const words = (text: string) => text.toLowerCase().match(/[a-z]+/g) ?? [];
  const dictionary = new Set(words(heldOut));
  const written = words(stdout);
  expect(new Set(written).size).toBeGreaterThan(35);
  expect(written.filter((word) => dictionary.has(word)).length / written.length).toBeGreaterThan(0.7);
});

test.each(["none", "low", "high", "max"] as const)("chat replies end by themselves at effort %s", async (effort) => {
  await using model = await loadModel(demo);
  const conversations: ChatRequest["messages"][] = [
    [{ role: "user", content: "Hello" }],
    [
      { role: "system", content: "You work at a railway station." },
      { role: "user", content: "When does the 9:15 leave?" },
      { role: "assistant", content: "At noon." },
      { role: "user", content: "Wirklich? Warum so spät?" },
    ],
  ];
  for (const messages of conversations) {
    const request = { messages, reasoning_effort: effort };
    const parser = model.info.tokenizer.replyParser(request);
    for await (const { token } of model.generate(request, { seed: 1, maxTokens: 200 }).steps()) parser.push(token);
    expect(parser.reply).toMatchObject({ finished: true, content: expect.stringMatching(/^[A-Z].*[.!?]$/) });
    expect(parser.reply.reasoning === "").toBe(effort === "none");
  }
});

test("every layer spreads its tokens over its experts", async () => {
  const tokens = 400;
  let trace = "";
  {
    await using model = await loadModel(demo, { cache: 0, trace: (text) => (trace += text) });
    for await (const _ of model.generate("It", { seed: 1, temperature: 1, maxTokens: tokens }).steps());
  }
  const events = trace.trim().split("\n");
  const reads = events.map((line) => JSON.parse(line)).filter(({ type }) => type === "read");
  for (let layer = 1; layer <= 5; layer++) {
    const counts = Array<number>(64).fill(0);
    for (const read of reads) if (read.layer === layer) counts[read.expert]++;
    expect(sum(counts)).toBe(4 * tokens);
    // The number of equally busy experts that would have the same entropy.
    const shares = counts.filter(Boolean).map((count) => count / sum(counts));
    expect(Math.exp(-sum(shares.map((share) => share * Math.log(share))))).toBeGreaterThan(48);
  }
});
