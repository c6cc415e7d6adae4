// Times the cases on a backend.
import type { Backend, Op } from "@k3-engine/kernels";
import { type Case, casesOf, copyCase, K3_SIZES, type Sizes } from "./cases.ts";
import { Operands } from "./operands.ts";

/** For the GPU's clocks, and for V8, whose first code takes three times as long to lower an operation. */
const WARM_UP_ROUNDS = 5;
const ROUNDS = 3;
const ROUND_SECONDS = 0.05;
/** The steps of one `run` call. The host lowers the next call's while the GPU works. */
const BATCH_STEPS = 8;

/** Of one step: by the clock, and of that in `run` calls on this thread. */
interface Timing {
  readonly seconds: number;
  readonly hostSeconds: number;
}

async function timeSteps(backend: Backend, steps: readonly Op[][], count: number): Promise<Timing> {
  const batches: Op[][] = Array.from({ length: Math.ceil(count / BATCH_STEPS) }, () => []);
  for (let i = 0; i < count; i++) batches[Math.floor(i / BATCH_STEPS)].push(...steps[i % steps.length]);
  const startMs = performance.now();
  const running = batches.map((ops) => backend.run(ops));
  const hostMs = performance.now() - startMs;
  await Promise.all(running);
  return { seconds: (performance.now() - startMs) / 1000 / count, hostSeconds: hostMs / 1000 / count };
}

async function measure(backend: Backend, { steps: makeSteps }: Case, roundSeconds: number): Promise<Timing> {
  const operands = new Operands(backend);
  try {
    const steps = makeSteps(operands);
    await operands.ready();
    let count = 1;
    for (;;) {
      const { seconds } = await timeSteps(backend, steps, count);
      if (seconds * count > roundSeconds / 2) break;
      count = Math.ceil(Math.min(count * 8, roundSeconds / seconds));
    }
    const rounds: Timing[] = [];
    const warmUpRounds = roundSeconds > 0 ? WARM_UP_ROUNDS : 0;
    for (let round = 0; round < warmUpRounds + ROUNDS; round++) rounds.push(await timeSteps(backend, steps, count));
    return rounds.slice(warmUpRounds).sort((a, b) => a.seconds - b.seconds)[ROUNDS >> 1];
  } finally {
    operands.free();
  }
}

/** Yields the lines of a Markdown table as they are measured. */
export async function* run(
  backend: Backend,
  sizes: Sizes = K3_SIZES,
  roundSeconds: number = ROUND_SECONDS,
): AsyncGenerator<string> {
  yield "| Case | Rows | µs | Host µs | GB/s | Of copy | TFLOP/s |";
  yield "| --- | --: | --: | --: | --: | --: | --: |";
  let copyBytesPerSecond: number | undefined;
  for (const one of [copyCase(sizes), ...casesOf(sizes)]) {
    const { seconds, hostSeconds } = await measure(backend, one, roundSeconds);
    const bytesPerSecond = (one.bytes ?? 0) / seconds;
    copyBytesPerSecond ??= bytesPerSecond;
    const cells = [
      one.name,
      one.rows,
      (seconds * 1e6).toFixed(1),
      (hostSeconds * 1e6).toFixed(1),
      one.bytes ? (bytesPerSecond / 1e9).toFixed(0) : "",
      one.bytes ? `${((100 * bytesPerSecond) / copyBytesPerSecond).toFixed(0)}%` : "",
      one.multiplies ? ((2 * one.multiplies) / seconds / 1e12).toFixed(1) : "",
    ];
    yield `| ${cells.join(" | ")} |`;
  }
}
