// Where a decoded token's time goes, with no cache:  npx tsx benchmarks/token.ts FOLDER
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import type { Backend, Op } from "@k3-engine/kernels";
import { loadModel } from "@k3-engine/moe-runtime";

type Interval = readonly [startMs: number, endMs: number];

const TOKENS = 24;
await using cpu = createCpuBackend();
const computing: Interval[] = [];
const msByKind = new Map<string, number>();
let oneByOne: Promise<void> | undefined;

/** Records when the backend has work. Once `oneByOne` is set it runs each operation alone, to time it. */
const backend: Backend = {
  name: cpu.name,
  allocate: (byteLength) => cpu.allocate(byteLength),
  wrap: (buffer) => cpu.wrap(buffer),
  async run(ops) {
    if (oneByOne) {
      oneByOne = oneByOne.then(() => timeEach(ops));
      return oneByOne;
    }
    const startMs = performance.now();
    await cpu.run(ops);
    computing.push([startMs, performance.now()]);
  },
  [Symbol.asyncDispose]: async () => {},
};

async function timeEach(ops: readonly Op[]): Promise<void> {
  for (const op of ops) {
    const startMs = performance.now();
    await cpu.run([op]);
    const kind = op.kind === "linear" ? `linear (${op.weights.format})` : op.kind;
    msByKind.set(kind, (msByKind.get(kind) ?? 0) + performance.now() - startMs);
  }
}

/** How much of `window` at least one of the intervals covers. */
function covered(intervals: Interval[], [fromMs, toMs]: Interval): number {
  let [total, reached] = [0, fromMs];
  for (const [startMs, endMs] of intervals.toSorted((a, b) => a[0] - b[0])) {
    total += Math.max(0, Math.min(endMs, toMs) - Math.max(startMs, reached));
    reached = Math.max(reached, endMs);
  }
  return total;
}

let trace = "";
const model = await loadModel(process.argv[2], {
  backend,
  cache: 0,
  trunkCopy: false,
  reuseState: false,
  trace: (text) => {
    trace += text;
  },
});
const ends: number[] = [];
for await (const _ of model.generate([1], { maxTokens: 2 * TOKENS + 2, seed: 1, ignoreEos: true }).steps()) {
  if (ends.push(performance.now()) === TOKENS + 2) oneByOne = Promise.resolve();
}
await model[Symbol.asyncDispose]();

const records = trace
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const reading = records.filter(({ type }) => type === "piece").map(({ startMs, endMs }): Interval => [startMs, endMs]);
const window: Interval = [ends[1], ends[TOKENS + 1]];
const [wall, reads, kernels] = [window[1] - window[0], covered(reading, window), covered(computing, window)];
const either = covered([...reading, ...computing], window);
const line = (name: string, ms: number): void =>
  console.log(`| ${name} | ${(ms / TOKENS).toFixed(1)} | ${((100 * ms) / wall).toFixed(1)}% |`);

console.log(`On ${cpu.name}, over ${TOKENS} tokens.\n\n| A token | ms | Share |\n| --- | ---: | ---: |`);
line("All", wall);
line("Reads and kernels together", reads + kernels - either);
line("Reads alone", either - kernels);
line("Kernels alone", either - reads);
line("Neither", wall - either);
console.log("\n| Operation, run alone | ms | Share |\n| --- | ---: | ---: |");
for (const [kind, ms] of [...msByKind].sort((a, b) => b[1] - a[1])) line(kind, ms);
