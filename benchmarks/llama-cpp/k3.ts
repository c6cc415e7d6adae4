// k3's side. Usage: k3.ts CHECKPOINT THREADS LOGITS_FILE DECODED_TOKENS PROMPT_TOKEN...
// Prints the marks that sides.ts describes, then its tokens and its memory plan.
import { readFileSync, writeFileSync } from "node:fs";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { loadModel } from "@k3-engine/moe-runtime";

function mark(): void {
  const diskBytes = Number(/^read_bytes: (\d+)/m.exec(readFileSync("/proc/self/io", "utf8"))?.[1]);
  console.log(JSON.stringify({ seconds: performance.now() / 1000, diskBytes }));
}

const [checkpoint, threads, logitsFile, decoded, ...ids] = process.argv.slice(2);
const maxTokens = 1 + Number(decoded);
await using backend = createCpuBackend({ threads: Number(threads) });
// As in `k3 run`, the plan finds the cap by itself.
await using model = await loadModel(checkpoint, {
  backend,
  expectedTokens: { prompt: ids.length, total: ids.length + maxTokens },
  trunkCopy: false,
  reuseState: false,
  onWarning: console.error,
});

// Greedy decoding of random weights can settle on one token, whose experts would stay cached.
const generation = model.generate(ids.map(Number), { maxTokens, temperature: 1, topP: 1, seed: 1, ignoreEos: true });
const rows: Uint8Array[] = [];
mark();
for await (const { logits } of generation.steps()) {
  mark();
  rows.push(new Uint8Array(logits.slice().buffer));
}
writeFileSync(logitsFile, Buffer.concat(rows));
console.log(JSON.stringify({ tokens: generation.tokens, plan: model.plan }));
