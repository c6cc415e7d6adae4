// Decode with prefetch: the scheduler's separate limits against one first-come pool for demand and prefetch.
import { setTimeout as sleep } from "node:timers/promises";
import type { Lease, PieceEvent, Prefetch, ReadRequest, Scheduler } from "@k3-engine/io-scheduler";
import type { BenchVariant } from "@k3-engine/io-scheduler/instruments";
import { BARRIER_BYTES, type Barrier, replay } from "../../packages/diagnostics/src/drives/barriers.ts";
import { withReads } from "../../packages/diagnostics/src/drives/scratch.ts";
import type { Bench } from "./bench.ts";

/** The guesses for the next layer, likeliest first. Of a router's top 8 look-ahead guesses about 6 are right. */
const GUESS_IS_RIGHT = [true, true, true, false, true, true, false, true];
/** Attention between two barriers: a quarter of a barrier at the bound. */
const COMPUTE_MS = 105;
/** 16 reader threads, two for each split expert. */
const POOL_READS = 8;

interface Reader {
  read(request: ReadRequest): Promise<Lease>;
  prefetch(request: ReadRequest): Prefetch;
  fired(): boolean;
  /** Resolves when nothing of the run is left. */
  close(): Promise<unknown>;
}

export function separateLimits(scheduler: Scheduler): Reader {
  let prefetched = false;
  const onPiece = ({ priority }: PieceEvent): void => {
    prefetched ||= priority === "prefetch";
  };
  scheduler.on("piece", onPiece);
  return {
    read: (request) => scheduler.read(request),
    prefetch: (request) => scheduler.prefetch(request),
    fired: () => prefetched,
    close: async () => scheduler.off("piece", onPiece),
  };
}

/** The same scheduler still splits and places each read. A wrong guess is dropped if it has not started. */
export function sharedPool(scheduler: Scheduler): Reader {
  interface Job {
    guess: boolean;
    start(): Promise<Lease>;
  }
  const waiting = new Set<Job>();
  const running = new Map<Job, Promise<unknown>>();
  let demandWaitedForGuess = false;

  function pump(): void {
    for (const job of waiting) {
      if (running.size === POOL_READS) break;
      waiting.delete(job);
      const done = (): void => {
        running.delete(job);
        pump();
      };
      running.set(job, job.start().then(done, done));
    }
    demandWaitedForGuess ||= [...waiting].some(({ guess }) => !guess) && [...running.keys()].some(({ guess }) => guess);
  }

  function submit(request: ReadRequest, guess: boolean): { job: Job; lease: Promise<Lease> } {
    let settle: (lease: Promise<Lease>) => void;
    const lease = new Promise<Lease>((resolve) => {
      settle = resolve;
    });
    const start = (): Promise<Lease> => {
      settle(scheduler.read(request));
      return lease;
    };
    const job = { guess, start };
    waiting.add(job);
    pump();
    return { job, lease };
  }

  return {
    read: (request) => submit(request, false).lease,
    prefetch(request) {
      const { job, lease } = submit(request, true);
      return {
        demand() {
          job.guess = false;
          return lease;
        },
        cancel() {
          if (!waiting.delete(job)) void lease.then((unwanted) => unwanted.release());
        },
      };
    },
    fired: () => demandWaitedForGuess,
    close: () => Promise.all(running.values()),
  };
}

/** Counts the needed bytes over the whole time, compute included: prefetch pays only by reading during compute. */
export function lookingAhead(
  name: string,
  bench: Bench,
  open: () => Reader,
  barriers: readonly Barrier[],
): BenchVariant<"bytesPerSecond"> {
  async function decode(): Promise<{ bytesPerSecond: number; output: string; fired: boolean }> {
    const reader = open();
    const outputs: string[] = [];
    let guesses: Prefetch[] = [];
    const startMs = performance.now();
    for (const [index, barrier] of barriers.entries()) {
      if (index > 0) await sleep(COMPUTE_MS);
      const dispatch = (): Promise<Lease>[] => {
        for (const [k, guess] of guesses.entries()) if (!GUESS_IS_RIGHT[k]) guess.cancel();
        const reads = barrier.map((request, k) => (GUESS_IS_RIGHT[k] && guesses[k]?.demand()) || reader.read(request));
        // A wrong guess has the size and the homes of the expert whose place it takes.
        const next = barriers[index + 1]?.slice(0, GUESS_IS_RIGHT.length) ?? [];
        guesses = next.map((request) => reader.prefetch(request));
        return reads;
      };
      outputs.push((await replay(dispatch, [barrier])).output);
    }
    const bytesPerSecond = (barriers.length * BARRIER_BYTES * 1000) / (performance.now() - startMs);
    await reader.close();
    return { bytesPerSecond, output: outputs.join(), fired: reader.fired() };
  }

  return {
    name,
    async run() {
      const { bytesPerSecond, ...evidence } = await withReads(bench.drives, decode);
      return { measures: { bytesPerSecond }, ...evidence };
    },
  };
}
