// A small model that lies wholly in memory, beside llama.cpp. README.md describes the method.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { loadModel } from "@k3-engine/moe-runtime";
import { compileWithLlama, ggmlLibraries } from "../kernels/programs.ts";
import { median } from "../llama-cpp/checks.ts";

const [PROMPT_TOKENS, DECODED_TOKENS] = [512, 48];
const [checkpoint, gguf, rounds = "3"] = process.argv.slice(2);
const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const threads = availableParallelism();
const llama = compileWithLlama(beside("../llama-cpp/llama.cc"));
await using model = await loadModel(checkpoint, { threads, reuseState: false });
const prompt = model.info.encodePrompt(readFileSync(beside("../../tools/demo/held-out.txt"), "utf8").slice(0, 4000));

/** The seconds before the prompt and after each pass, and the tokens. */
async function runK3(): Promise<{ marks: number[]; tokens: readonly number[] }> {
  const options = { maxTokens: 1 + DECODED_TOKENS, temperature: 0, ignoreEos: true };
  const generation = model.generate(prompt.slice(0, PROMPT_TOKENS), options);
  const marks = [performance.now() / 1000];
  for await (const _ of generation.steps()) marks.push(performance.now() / 1000);
  return { marks, tokens: generation.tokens };
}

/** It is fed k3's tokens, and must mostly choose them too. */
function runLlama(tokens: readonly number[]): number[] {
  const file = `${gguf}.logits`;
  const args = [
    ggmlLibraries,
    gguf,
    threads,
    file,
    PROMPT_TOKENS,
    ...prompt.slice(0, PROMPT_TOKENS),
    ...tokens.slice(0, -1),
  ];
  const env = { ...process.env, LLAMA_IN_MEMORY: "1" };
  const lines = execFileSync(llama, args.map(String), { encoding: "utf8", env }).trim().split("\n");
  const logits = new Float32Array(new Uint8Array(readFileSync(file)).buffer);
  rmSync(file);
  const width = logits.length / tokens.length;
  const agreeing = tokens.filter((token, i) =>
    logits.subarray(i * width, (i + 1) * width).every((logit) => logit <= logits[i * width + token]),
  ).length;
  if (agreeing < 0.8 * tokens.length)
    throw new Error(`Only ${agreeing} of ${tokens.length} tokens agree. Is it this model's GGUF?`);
  return lines.map((line) => JSON.parse(line).seconds);
}

// These fill the cache.
for (const _ of [0, 1]) await runK3();
const runs: number[][][] = [[], []];
for (let round = 0; round < Number(rounds); round++) {
  const { marks, tokens } = await runK3();
  runs[0].push(marks);
  runs[1].push(runLlama(tokens));
}
console.log(`${model.backend.name}\n\n| Tokens/s | k3 | llama.cpp | Ratio |\n| --- | ---: | ---: | ---: |`);
for (const [name, rateOf] of Object.entries<(marks: number[]) => number>({
  Decode: (marks) => DECODED_TOKENS / (marks[1 + DECODED_TOKENS] - marks[1]),
  [`A ${PROMPT_TOKENS}-token prompt`]: (marks) => PROMPT_TOKENS / (marks[1] - marks[0]),
})) {
  const [ours, theirs] = runs.map((side) => median(side.map(rateOf)));
  console.log(`| ${name} | ${ours.toFixed(1)} | ${theirs.toFixed(1)} | ${(ours / theirs).toFixed(2)}x |`);
}
