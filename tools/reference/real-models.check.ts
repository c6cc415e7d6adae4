// Public models by name, through the built command, against what real_models.py recorded from transformers.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { k3 } from "../../packages/cli/src/cli.test-support.ts";
import { fixture, repository } from "../test-data.ts";

const MODELS = [
  "HuggingFaceTB/SmolLM2-135M-Instruct",
  "ibm-granite/granite-3.1-1b-a400m-instruct",
  "allenai/OLMoE-1B-7B-0125-Instruct",
  "Qwen/Qwen3-0.6B-Base",
];

interface Case {
  readonly text?: string;
  readonly messages?: { role: string; content: string }[];
  readonly promptIds: number[];
  readonly greedyIds: number[];
}

const recorded: Record<string, { cases: Case[] } | undefined> = JSON.parse(
  readFileSync(fixture("architectures/real-models.json"), "utf8"),
);

async function json<T>(args: string[], input?: string): Promise<T> {
  const { status, stdout, stderr } = await k3(args, { input });
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

function promptFlags({ text = "", messages }: Case): string[] {
  if (!messages) return [text];
  return ["--chat", ...messages.flatMap(({ role, content }) => (role === "system" ? ["--system", content] : content))];
}

describe.each(MODELS)("%s", (name) => {
  const cases = recorded[name]?.cases;
  const unrecorded = `Nothing is recorded. Run: python tools/reference/real_models.py ${name}`;
  let refusal: string | undefined;

  beforeAll(async () => {
    const { status, stderr } = await k3(["tokenize", name], { input: "a" });
    // Only the hub's refusal skips a model. Any other failure is for the tests to report.
    if (status !== 0 && /\b40[134]\b/.test(stderr)) refusal = stderr.trim();
  });
  beforeEach(({ skip }) => skip(refusal !== undefined, refusal));

  test("prompts have transformers' token ids", async ({ skip }) => {
    for (const { text, messages, promptIds } of cases ?? skip(unrecorded)) {
      expect(await json(["tokenize", name, "--jsonl"], JSON.stringify({ text, messages }))).toEqual(promptIds);
    }
  });

  test("--exact gives transformers' 32 greedy tokens", async ({ skip }) => {
    const flags = ["--exact", "--temperature", "0", "--max-tokens", "32", "--ignore-eos", "--json"];
    for (const one of cases ?? skip(unrecorded)) {
      expect(await json(["run", name, ...promptFlags(one), ...flags])).toMatchObject({
        tokens: one.greedyIds,
        stats: { promptTokens: one.promptIds.length },
      });
    }
  });

  test("the default path's perplexity is within 1% of --exact", async ({ annotate }) => {
    const flags = ["--text", join(repository, "tools/demo/held-out.txt"), "--max-tokens", "4096", "--json"];
    const report = await json<Record<"exact" | "default", { perplexity: number }>>([
      "bench",
      "quality",
      name,
      ...flags,
    ]);
    await annotate(JSON.stringify(report));
    expect(Math.abs(report.default.perplexity / report.exact.perplexity - 1)).toBeLessThan(0.01);
  });
});
