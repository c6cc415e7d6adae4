// Both learn from rounds: as many pieces as the drive holds at once, or what it got before it fell idle. Pieces that
// share a drive end in bunches, so one piece's time says little.

/** The share of the sums that a full round replaces. */
const FORGET = 0.15;
/** Two rounds in a row at over twice, or under half, the estimate mean that the drive has changed. */
const FORGET_ON_CHANGE = 0.7;

/** A drive's rate while it is busy, as decaying sums of bytes and time. */
export class RateLearner {
  /** How much reading the estimate rests on. */
  bytes = 0;
  #ms = 0;
  #lastSurprise = 0;

  /** 0 before the first round. */
  get bytesPerMs(): number {
    return this.#ms > 0 ? this.bytes / this.#ms : 0;
  }

  observe(bytes: number, ms: number): void {
    if (this.#ms > 0) {
      // Small reads show latency rather than rate, so a round replaces no more of the sums than it adds.
      const weight = Math.max(bytes / this.bytes, ms / this.#ms);
      const ratio = bytes / ms / this.bytesPerMs;
      const surprise = weight < FORGET / 2 ? 0 : Number(ratio > 2) - Number(ratio < 0.5);
      const keep =
        1 - (surprise !== 0 && surprise === this.#lastSurprise ? FORGET_ON_CHANGE : Math.min(FORGET, weight));
      this.#lastSurprise = surprise;
      this.bytes *= keep;
      this.#ms *= keep;
    }
    this.bytes += bytes;
    this.#ms += ms;
  }
}

export const MOST_DEPTH = 24;
/** With one piece in flight a drive would idle until the event loop sends the next. */
const DEPTHS = [2, 3, 4, 6, 8, 12, 16, MOST_DEPTH];
const ROUNDS_PER_EPOCH = 8;
const EPOCHS_BETWEEN_TRIALS = 6;
/** A deeper queue commits reads to a drive earlier, so it is kept only if it is this much faster. */
const DEEPER_MUST_GAIN = 1.06;
const SHALLOWER_MUST_KEEP = 0.98;

/** The shallowest queue that gets a drive's full rate. It keeps trying the neighbouring depths, in turn. */
export class DepthLearner {
  #rung = 0;
  #direction = 1;
  #onTrial = false;
  #epochsToTrial = 1;
  #settledRate = 0;
  #epoch = { rounds: 0, bytes: 0, ms: 0 };

  get depth(): number {
    return DEPTHS[this.#rung + (this.#onTrial ? this.#direction : 0)];
  }

  /** `wasFull`: the depth held reads back during the round. Other rounds say nothing about the settled depth. */
  observe(bytes: number, ms: number, wasFull: boolean): void {
    if (!wasFull && !this.#onTrial) return;
    this.#epoch.bytes += bytes;
    this.#epoch.ms += ms;
    if (++this.#epoch.rounds < ROUNDS_PER_EPOCH) return;
    const rate = this.#epoch.bytes / this.#epoch.ms;
    this.#epoch = { rounds: 0, bytes: 0, ms: 0 };

    if (!this.#onTrial) {
      this.#settledRate = rate;
      if (DEPTHS[this.#rung + this.#direction] === undefined) this.#direction *= -1;
      this.#onTrial = --this.#epochsToTrial === 0;
      return;
    }
    const won = rate >= this.#settledRate * (this.#direction > 0 ? DEEPER_MUST_GAIN : SHALLOWER_MUST_KEEP);
    if (won) this.#rung += this.#direction;
    else this.#direction *= -1;
    this.#epochsToTrial = won && this.#direction > 0 ? 1 : EPOCHS_BETWEEN_TRIALS;
    this.#onTrial = false;
  }
}
