// What a pass with drafts costs, in passes without.
import type { DraftOutcome } from "@k3-engine/moe-runtime";
import { Recent } from "./recent.ts";

/**
 * A pass of n rows costs about n to some power. The union of K3's experts grows with the power 0.75, behind a cache with
 * 0.9, and a pass that mostly sweeps the trunk with far less.
 */
const USUAL_POWER = 0.8;
const HIGHEST_POWER = 1.5;
/** That guess weighs as much as half a pass of two rows. */
const USUAL_WEIGHT = 0.25;
/** How far the power of the time may lie from that of the reads, as a standard deviation. */
const READS_TO_TIME = 0.08;
/** A pass that takes this much longer than expected may have stalled, and counts as no longer. */
const STALL = 1.35;
const FIRST_NOISE = 0.25;
const KEPT_A_PASS = 0.985;
/** Less than a pass of two rows leaves after 64 further passes. */
const KNOWN_WEIGHT = 0.18;

/** A least-squares fit of the power, in which old passes fade, and those of a like width count most. */
class Power {
  readonly #byRows = new Map<number, { sum: number; weight: number }>();

  add(rows: number, ratio: number): void {
    const power = Math.min(HIGHEST_POWER, Math.max(0, Math.log(ratio) / Math.log(rows)));
    const { sum = 0, weight = 0 } = this.#byRows.get(rows) ?? {};
    const added = Math.log(rows) ** 2;
    this.#byRows.set(rows, { sum: sum + added * power, weight: weight + added });
  }

  fade(kept: number): void {
    for (const fit of this.#byRows.values()) {
      fit.sum *= kept;
      fit.weight *= kept;
    }
  }

  get weight(): number {
    return [...this.#byRows.values()].reduce((total, { weight }) => total + weight, 0);
  }

  at(rows: number, prior: number, priorWeight: number): number {
    let [sum, weight] = [prior * priorWeight, priorWeight];
    for (const [measured, fit] of this.#byRows) {
      const likeness = Math.min(rows, measured) / Math.max(rows, measured);
      sum += likeness * fit.sum;
      weight += likeness * fit.weight;
    }
    return sum / weight;
  }
}

export class PassCost {
  /** Passes since the last without drafts, which the others are compared with. */
  draftedInARow = 0;
  /** Of passes without drafts, by the number of their sequences. */
  readonly #plainSeconds = new Map<number, Recent>();
  readonly #plainReads = new Recent();
  readonly #time = new Power();
  readonly #reads = new Power();
  #noiseVariance = FIRST_NOISE ** 2;

  get isKnown(): boolean {
    return this.#time.weight >= KNOWN_WEIGHT;
  }

  /** What a token takes without drafts. */
  tokenSeconds(sequences: number): number | undefined {
    const [alone, together] = [1, sequences].map((count) => this.#plainSeconds.get(count)?.median);
    return alone && together ? Math.min(alone, together / sequences) : undefined;
  }

  /** What `drafts` add to a pass, in tokens' time. Infinite where nothing has been measured to go by. */
  extra(drafts: number, sequences: number): number {
    const [alone, token] = [this.tokenSeconds(1), this.tokenSeconds(sequences)];
    if (!alone || !token || (sequences > 1 && !this.isKnown)) return Number.POSITIVE_INFINITY;
    // Rows add no more to a shared pass than to one of their own, but a token is worth less there.
    return ((this.#ratio(drafts + 1) - 1) * alone) / token;
  }

  /** Reads are counted exactly and times are noisy, so the noisier the times, the longer the reads speak for them. */
  #ratio(rows: number): number {
    const byReads = this.#reads.at(rows, USUAL_POWER, USUAL_WEIGHT);
    const trust = this.#plainReads.median ? this.#noiseVariance / READS_TO_TIME ** 2 : 0;
    return rows ** this.#time.at(rows, byReads, USUAL_WEIGHT + trust);
  }

  observe({ proposed, sequences, seconds, expertReads }: DraftOutcome): void {
    for (const power of [this.#time, this.#reads]) power.fade(KEPT_A_PASS ** (1 / sequences));
    const plain = this.#plainSeconds.get(sequences) ?? new Recent();
    this.#plainSeconds.set(sequences, plain);
    if (sequences > 1) {
      if (proposed === 0) plain.add(seconds);
    } else if (proposed === 0) {
      const error = plain.median ? Math.min(1, Math.log(seconds / plain.median) ** 2) : this.#noiseVariance;
      this.#noiseVariance += (error - this.#noiseVariance) / 6;
      plain.add(seconds);
      this.#plainReads.add(expertReads);
      this.draftedInARow = 0;
    } else {
      const rows = proposed + 1;
      if (this.#plainReads.median) this.#reads.add(rows, expertReads / this.#plainReads.median);
      if (plain.median) this.#time.add(rows, Math.min(seconds / plain.median, STALL * this.#ratio(rows)));
      this.draftedInARow++;
    }
  }
}
