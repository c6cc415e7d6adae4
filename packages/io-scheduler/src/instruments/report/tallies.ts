// Running totals whose memory does not grow with the length of a trace.
import type { Interval, ReadRecord } from "./trace-format.ts";

/** More than a pass of K3 has reads. */
const ENTRIES_KEPT = 1 << 17;
const TIMELINE_STEPS = 400;

/** Drops the older half of a map that has grown too large. */
export function trim<Key, Value>(map: Map<Key, Value>, limit: number, onDrop?: (value: Value) => void): void {
  if (map.size <= limit) return;
  for (const [key, value] of map) {
    if (map.size <= limit / 2) return;
    map.delete(key);
    onDrop?.(value);
  }
}

/** The time covered by intervals that arrive in the order of their ends. */
export class Coverage {
  totalMs = 0;
  readonly #merged: Interval[] = [];

  add({ startMs, endMs }: Interval): void {
    for (let last = this.#merged.at(-1); last && last.endMs >= startMs; last = this.#merged.at(-1)) {
      this.#merged.pop();
      this.totalMs -= last.endMs - last.startMs;
      startMs = Math.min(startMs, last.startMs);
      endMs = Math.max(endMs, last.endMs);
    }
    this.#merged.push({ startMs, endMs });
    this.totalMs += endMs - startMs;
    if (this.#merged.length > 2 * ENTRIES_KEPT) this.#merged.splice(0, ENTRIES_KEPT);
  }

  /** How much of a recent interval is covered. */
  msWithin({ startMs, endMs }: Interval): number {
    let ms = 0;
    for (let i = this.#merged.length - 1; i >= 0 && this.#merged[i].endMs > startMs; i--) {
      ms += Math.max(0, Math.min(endMs, this.#merged[i].endMs) - Math.max(startMs, this.#merged[i].startMs));
    }
    return ms;
  }
}

/** Amounts over time, in a few hundred equal steps that double in length as the trace goes on. */
export class Timeline {
  stepMs = 1;
  readonly series: number[][];

  constructor(
    readonly startMs: number,
    seriesCount: number,
  ) {
    this.series = Array.from({ length: seriesCount }, () => new Array(TIMELINE_STEPS).fill(0));
  }

  /** Lengthens the steps until they cover this time. */
  reach(endMs: number): void {
    while (endMs - this.startMs >= this.stepMs * TIMELINE_STEPS) {
      this.stepMs *= 2;
      for (const steps of this.series) {
        for (let i = 0; i < TIMELINE_STEPS; i++) steps[i] = (steps[2 * i] ?? 0) + (steps[2 * i + 1] ?? 0);
      }
    }
  }

  /** Spreads the amount evenly over the interval. */
  add(series: number, { startMs, endMs }: Interval, amount: number): void {
    this.reach(endMs);
    const from = Math.max(0, startMs - this.startMs) / this.stepMs;
    const to = Math.max(0, endMs - this.startMs) / this.stepMs;
    for (let i = Math.floor(from); i <= to; i++) {
      this.series[series][i] += to > from ? (amount * (Math.min(to, i + 1) - Math.max(from, i))) / (to - from) : amount;
    }
  }
}

interface ExpertReads {
  readonly layer?: number;
  readonly expert: number;
  readonly barrier?: number;
  inTwoBarriers: boolean;
  reads: number;
  bytes: number;
}

/** Finds the experts that were read more than once in a pass. */
export class Repeats {
  readonly #experts = new Map<string, ExpertReads>();

  add({ barrier, layer, expert, bytes }: ReadRecord): void {
    if (expert === undefined) return;
    const key = `${layer} ${expert}`;
    const seen = this.#experts.get(key) ?? { layer, expert, barrier, inTwoBarriers: false, reads: 0, bytes: 0 };
    seen.inTwoBarriers ||= barrier !== seen.barrier;
    seen.reads++;
    seen.bytes += bytes;
    this.#experts.set(key, seen);
    trim(this.#experts, 2 * ENTRIES_KEPT);
  }

  /** Those since the last call. */
  take(): { layer?: number; expert: number }[] {
    const experts = [...this.#experts.values()];
    this.#experts.clear();
    // An expert whose tensors lie apart takes several reads, so within one barrier its neighbours are the measure.
    const least = new Map<number | undefined, ExpertReads>();
    for (const seen of experts) {
      if (seen.bytes < (least.get(seen.layer)?.bytes ?? Infinity)) least.set(seen.layer, seen);
    }
    return experts
      .filter((seen) => {
        const { reads, bytes } = least.get(seen.layer) as ExpertReads;
        return seen.inTwoBarriers || (seen.reads > reads && seen.bytes >= 2 * bytes);
      })
      .map(({ layer, expert }) => ({ layer, expert }));
  }
}
