// Drives and a clock that exist only in memory, for testing a policy or an engine without waiting for anything.

import type { Drive, Extent } from "../drives/drive.ts";
import { type Lease, leaseOf, type Pool } from "../memory/lease.ts";
import type { Clock } from "../scheduling/clock.ts";

export interface SimulatedDriveOptions {
  readonly name?: string;
  readonly bytesPerSecond: number;
  /** The mean wait before a read joins the queue; each read's is drawn from half to one and a half times that. */
  readonly latencyMs?: number;
  /** Reads served at once, each at that share of the rate. Default: 1. */
  readonly channels?: number;
  /** Writes the bytes of an extent. Without it a read moves none. */
  contents?(extent: Extent, into: Uint8Array): void;
}

/** First come, first served. */
export interface SimulatedDrive extends Drive {
  bytesPerSecond: number;
  /** Strikes the reads that end while it is set. Stalled reads end, and write their bytes, when it changes. */
  fault: "error" | "stall" | "zeros" | undefined;
}

interface Timer {
  readonly atMs: number;
  readonly callback: () => void;
}

const MAX_IDLE_BUFFERS = 64;

/** The same seed and the same calls give the same run. */
export class Simulation {
  /** Reuses ordinary memory, so that a simulation needs no addon and a late write into a released buffer shows. */
  readonly pool: Pool = {
    take: (byteLength: number): Lease => {
      const index = this.#idleBuffers.findLastIndex((bytes) => bytes.length === byteLength);
      const bytes = index < 0 ? new Uint8Array(byteLength) : this.#idleBuffers.splice(index, 1)[0];
      return leaseOf(bytes, () => this.#idleBuffers.push(bytes) > MAX_IDLE_BUFFERS && this.#idleBuffers.shift());
    },
  };
  readonly clock: Clock = {
    nowMs: () => this.#nowMs,
    after: (delayMs, callback) => {
      const timer = { atMs: this.#nowMs + delayMs, callback };
      this.#timers.splice(this.#timers.findLastIndex(({ atMs }) => atMs > timer.atMs) + 1, 0, timer);
      return () => {
        const index = this.#timers.indexOf(timer);
        if (index >= 0) this.#timers.splice(index, 1);
      };
    },
  };
  /** The next one last. */
  readonly #timers: Timer[] = [];
  readonly #idleBuffers: Uint8Array[] = [];
  #nowMs = 0;
  #state: number;
  #drives = 0;

  constructor({ seed }: { seed: number }) {
    this.#state = seed;
  }

  /** The next seeded number in [0, 1). */
  random(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let x = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
    return ((x ^ (x >>> 16)) >>> 0) / 2 ** 32;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.clock.after(ms, resolve));
  }

  /** Advances the clock until `work` settles. Throws if nothing is left that could settle it. */
  async run<T>(work: Promise<T>): Promise<T> {
    let isSettled = false;
    const settle = (): void => {
      isSettled = true;
    };
    work.then(settle, settle);
    // An immediate runs after every promise that the last timer set off.
    for (await new Promise(setImmediate); !isSettled; await new Promise(setImmediate)) {
      const timer = this.#timers.pop();
      if (!timer) throw new Error(`The simulation is stuck at ${this.#nowMs} ms: no read or timer is pending.`);
      this.#nowMs = timer.atMs;
      timer.callback();
    }
    return work;
  }

  drive({
    name = `drive ${this.#drives}`,
    latencyMs = 0,
    channels = 1,
    contents,
    bytesPerSecond,
  }: SimulatedDriveOptions): SimulatedDrive {
    this.#drives++;
    let fault: SimulatedDrive["fault"];
    let freeChannels = channels;
    const queued: (() => void)[] = [];
    const stalled: (() => void)[] = [];
    const drive: SimulatedDrive = {
      name,
      bytesPerSecond,
      get fault() {
        return fault;
      },
      set fault(value) {
        fault = value;
        for (const resume of stalled.splice(0)) resume();
      },
      read: async (extent, into) => {
        if (latencyMs > 0) await this.sleep(latencyMs * (0.5 + this.random()));
        if (freeChannels-- <= 0) await new Promise<void>((resolve) => queued.push(resolve));
        await this.sleep((1000 * into.length * channels) / drive.bytesPerSecond);
        while (fault === "stall") await new Promise<void>((resolve) => stalled.push(resolve));
        freeChannels++;
        queued.shift()?.();
        if (fault === "error")
          throw Object.assign(new Error(`Cannot read ${extent.path}: simulated error (EIO).`), { code: "EIO" });
        if (fault === "zeros") into.fill(0);
        else contents?.(extent, into);
      },
    };
    return drive;
  }
}
