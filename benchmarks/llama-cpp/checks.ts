// What must hold for the two runs to be comparable.
import type { K3Run, Run, Task } from "./sides.ts";

/**
 * For the median pass, since rounding now and then tips a router to another expert. In such a pass even k3's exact and
 * int8 modes can fall to 0.9. Unrelated logits score 0.
 */
const LEAST_MEDIAN_COSINE = 0.99;

export interface Agreement {
  readonly passes: number;
  readonly sameTopTokens: number;
  readonly medianCosine: number;
  readonly leastCosine: number;
}

function expect(holds: boolean, expected: string, found: string, advice: string): void {
  if (!holds) throw new Error(`Expected ${expected}, found ${found}. ${advice}`);
}

export const gigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(2)} GB`;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function compareLogits(k3: K3Run, llama: Run): Agreement {
  const passes = k3.tokens.length;
  const width = k3.logits.length / passes;
  const dot = (a: Float32Array, b: Float32Array): number => a.reduce((sum, value, i) => sum + value * b[i], 0);
  const top = (row: Float32Array): number => row.reduce((best, value, i) => (value > row[best] ? i : best), 0);
  const pairs = k3.tokens.map((_, i) => [k3, llama].map(({ logits }) => logits.subarray(i * width, (i + 1) * width)));
  const cosines = pairs.map(([a, b]) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)));
  const [medianCosine, leastCosine] = [median(cosines), Math.min(...cosines)];
  expect(
    medianCosine >= LEAST_MEDIAN_COSINE && !Number.isNaN(leastCosine),
    `a median cosine of at least ${LEAST_MEDIAN_COSINE} between the engines' logits`,
    cosines.map((cosine) => cosine.toFixed(3)).join(" "),
    "They do not compute the same model.",
  );
  return { passes, medianCosine, leastCosine, sameTopTokens: pairs.filter(([a, b]) => top(a) === top(b)).length };
}

export function checkConditions(task: Task, k3: K3Run, llama: Run, expertsBytes: number): void {
  const distinct = new Set(k3.tokens).size;
  const repeats = "Repeated tokens would find their experts cached. Use a larger vocabulary.";
  expect(2 * distinct > k3.tokens.length, "mostly distinct tokens", `${distinct} of ${k3.tokens.length}`, repeats);

  // k3 plans to stay below the cap, while llama.cpp leaves it to the kernel.
  const { budgetSource } = k3.plan;
  const lower = "Lower --cap-mb.";
  expect(budgetSource.includes("cgroup"), "the cap to limit k3's plan", `that the limit is ${budgetSource}`, lower);
  expect(llama.timesAtCap > 0, "llama.cpp to reach the cap", `a peak of ${gigabytes(llama.peakBytes)}`, lower);

  // A prompt needs nearly every expert, and at most a capful can be in memory before it.
  const leastBytes = (expertsBytes - task.capBytes) / 2;
  for (const { name, prefill, decode } of [k3, llama]) {
    expect(
      prefill.diskBytes >= leastBytes && decode.diskBytes > 0,
      `${name} to read ${gigabytes(leastBytes)} or more from disk for the prompt, and more to decode`,
      `${gigabytes(prefill.diskBytes)} and ${gigabytes(decode.diskBytes)}`,
      "Put --folder on a local disk, and close whatever else has its files open.",
    );
  }
}
