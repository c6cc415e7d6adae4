// Measures k3's CPU kernels beside ggml's at the shapes of the release. README.md describes the method.

import { execFileSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { createCpuBackend, type Instructions, supportedInstructions } from "@k3-engine/cpu-kernels";
import { weightBytes } from "@k3-engine/kernels";
import { median } from "../llama-cpp/checks.ts";
import { type Contender, ggmlContender, k3Contender } from "./contenders.ts";
import { checkProduct, expectedSamples, type Operands, randomOperands, type Shape } from "./operands.ts";
import { buildPrograms, NODE_LLAMA_CPP_VERSION } from "./programs.ts";

const CASES: readonly (Shape & { rowCounts: number[] })[] = [
  { format: "mxfp4", outputs: 3072, columns: 3584, rowCounts: [1, 8, 64] },
  { format: "mxfp4", outputs: 3584, columns: 3072, rowCounts: [1, 8, 64] },
  { format: "int8", outputs: 12288, columns: 7168, rowCounts: [1, 8, 64] },
  { format: "bf16", outputs: 12288, columns: 7168, rowCounts: [1, 64] },
  { format: "packedBf16", outputs: 12288, columns: 7168, rowCounts: [1, 64] },
  { format: "fp8x128", outputs: 12288, columns: 7168, rowCounts: [1, 64] },
  { format: "fp8x32", outputs: 12288, columns: 7168, rowCounts: [1] },
];

/** On x86, ggml repacks neither Q8_0 nor BF16. It has no FP8 and no packed BF16. */
const GGML_LAYOUTS: Partial<Record<Shape["format"], ("plain" | "repacked")[]>> = {
  mxfp4: ["plain", "repacked"],
  int8: ["plain"],
  bf16: ["plain"],
};

/** Lets the threads of the last contender stop spinning. */
const SETTLE_MS = 10;

/** A graph of ggml's holds 2048 nodes. */
const MOST_PRODUCTS_A_TURN = 1024;

interface Limits {
  readonly bytesPerSecond: number;
  readonly multipliesPerSecond: number;
  readonly instruction: string;
}

function nameOf({ format, outputs, columns }: Shape, rows: number): string {
  return `${format}/${outputs}x${columns}/${rows}`;
}

function bytesOf({ format, outputs, columns }: Shape): number {
  const { values, scales } = weightBytes(format, outputs, columns);
  return values + scales;
}

function positive(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`Expected a positive whole number for --${flag}, found "${text}".`);
  return Number(text);
}

function measureLimits(program: string, threads: number, bytes: number): Limits {
  const [read, multiply, ...words] = execFileSync(program, [`${threads}`, `${bytes}`], { encoding: "utf8" }).split(" ");
  return { bytesPerSecond: Number(read), multipliesPerSecond: Number(multiply), instruction: words.join(" ").trim() };
}

/** Each contender's median seconds for one product. They take turns, so a slow spell of the machine hits them all. */
async function race(
  contenders: readonly Contender[],
  operands: Operands,
  { rows, copies, rounds }: { rows: number; copies: number; rounds: number },
): Promise<number[]> {
  // With more rows a product takes longer, so a turn holds fewer. The next turn goes on with the next copy.
  const count = Math.min(Math.ceil(copies / Math.sqrt(rows)), MOST_PRODUCTS_A_TURN);
  const want = await expectedSamples(operands, rows);
  for (const contender of contenders) {
    await contender.time(rows, copies - 1, 1);
    checkProduct(`${contender.name} on ${nameOf(operands, rows)}`, await contender.sample(rows), want);
  }
  const seconds = contenders.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      const i = (round + turn) % contenders.length;
      await sleep(SETTLE_MS);
      seconds[i].push((await contenders[i].time(rows, round * count, count)) / count);
    }
  }
  return seconds.map(median);
}

function tableRow(shape: Shape, rows: number, seconds: readonly number[], limits: Limits): string {
  const [k3, plain, repacked] = seconds;
  const ggml = Math.min(...seconds.slice(1));
  const multiplies = shape.outputs * shape.columns * rows;
  const memorySeconds = bytesOf(shape) / limits.bytesPerSecond;
  const multiplySeconds = multiplies / limits.multipliesPerSecond;
  const share = (time: number): string => `${Math.round((100 * Math.max(memorySeconds, multiplySeconds)) / time)}%`;
  const milliseconds = (time?: number): string => (time === undefined ? "" : (time * 1000).toPrecision(3));
  const cells = [
    nameOf(shape, rows),
    ...[k3, plain, repacked].map(milliseconds),
    plain ? `**${(ggml / k3).toFixed(2)}x**` : "",
    (bytesOf(shape) / k3 / 1e9).toFixed(1),
    ((2 * multiplies) / k3 / 1e9).toFixed(0),
    memorySeconds >= multiplySeconds ? "memory" : "multiply",
    share(k3),
    plain ? share(ggml) : "",
  ];
  return `| ${cells.join(" | ")} |`;
}

async function main(): Promise<void> {
  const { values: flags, positionals: filters } = parseArgs({
    allowPositionals: true,
    options: {
      threads: { type: "string", default: `${availableParallelism()}` },
      instructions: { type: "string", default: supportedInstructions()[0] },
      rounds: { type: "string", default: "9" },
      "weights-mb": { type: "string", default: "350" },
    },
  });
  const threads = positive("threads", flags.threads);
  const rounds = positive("rounds", flags.rounds);
  const rotationBytes = positive("weights-mb", flags["weights-mb"]) * 1e6;
  const matches = (name: string): boolean =>
    filters.length === 0 || filters.some((filter) => filter.split("/").every((part) => name.split("/").includes(part)));
  const cases = CASES.map((shape) => ({
    ...shape,
    rowCounts: shape.rowCounts.filter((rows) => matches(nameOf(shape, rows))),
  })).filter(({ rowCounts }) => rowCounts.length > 0);
  if (cases.length === 0) {
    const names = CASES.flatMap((shape) => shape.rowCounts.map((rows) => nameOf(shape, rows)));
    throw new Error(`Expected parts of a case's name, found "${filters.join(" ")}". The cases: ${names.join(", ")}.`);
  }

  const instructions = flags.instructions as Instructions;
  await using backend = createCpuBackend({ threads, instructions });
  const programs = buildPrograms(instructions === "avx2");
  const limits = measureLimits(programs.limits, threads, rotationBytes);
  console.log(`${cpus()[0].model}: k3 on ${backend.name}, ggml from node-llama-cpp ${NODE_LLAMA_CPP_VERSION}.
Synthetic weights rotating through ${rotationBytes / 1e6} MB or more; medians of ${rounds} interleaved turns.
Limits: memory reads ${(limits.bytesPerSecond / 1e9).toFixed(1)} GB/s, \
int8 multiplies ${((2 * limits.multipliesPerSecond) / 1e9).toFixed(0)} GOP/s (${limits.instruction}).

| Format/shape/rows | k3 ms | ggml ms | ggml repacked ms | Speed over best ggml | k3 GB/s | k3 GOP/s | Limit | k3 of limit | ggml of limit |
| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- | ---: | ---: |`);

  for (const shape of cases) {
    const operands = randomOperands(shape, Math.max(...shape.rowCounts));
    const copies = Math.ceil(rotationBytes / bytesOf(shape));
    const layouts = GGML_LAYOUTS[shape.format] ?? [];
    const contenders = [
      await k3Contender(backend, operands, copies),
      ...layouts.map((layout) => ggmlContender(programs, layout, threads, operands, copies)),
    ];
    try {
      for (const rows of shape.rowCounts) {
        console.log(tableRow(shape, rows, await race(contenders, operands, { rows, copies, rounds }), limits));
      }
    } finally {
      for (const contender of contenders) contender.close();
    }
  }
}

await main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
