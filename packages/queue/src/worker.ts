// A worker's side of the queue. It fetches jobs itself, since how many it can hold depends on their lengths.
import { randomUUID } from "node:crypto";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { checkOptions } from "@k3-engine/moe-runtime/internal";
import { type Job as Ticket, UnrecoverableError, Worker } from "bullmq";
import { ActiveJob, type Ending, postpone, type WorkerParts } from "./active-job.ts";
import { addressOf } from "./address.ts";
import { Connection } from "./connection.ts";
import { WORK_RULES, type WorkOptions } from "./options.ts";
import { register, unregister, workersFor } from "./registry.ts";
import { type QueueSpec, specOf } from "./spec.ts";
import { JobStore, type StoredJob } from "./store.ts";
import { PREFIX } from "./stored.ts";

const LOCK_MS = 10_000;
const POLL_MS = 200;
/** How long jobs beyond this worker's share are left for the others. */
const FAIR_SHARE_MS = 2000;
/** The pauses after failures in a row, in lock times. One more failure ends the worker. */
const PAUSES = [0.1, 1, 6];
/** A job is given up once this many workers have gone silent while they held it. */
export const MOST_LOSSES = { inARow: 2, total: 5 };

/** Answers jobs until the signal aborts. Rejects if the machine keeps failing. */
export async function work(url: string, info: ModelInfo, options: WorkOptions): Promise<void> {
  checkOptions("work", options, WORK_RULES);
  const { signal, lockMs = LOCK_MS } = options;
  using connection = await Connection.open(addressOf(url), options, signal);
  const spec = await specOf(info, options);
  await using model = await options.load();
  if (model.fingerprint !== spec.fingerprint) {
    throw new Error(
      `Expected \`load\` to give the model ${spec.fingerprint}, found ${model.fingerprint}. ` +
        "Load it from the same files, and with the same `exact`.",
    );
  }
  const parts = { id: randomUUID(), model, store: new JobStore(connection, spec), connection, lockMs };
  await new QueueWorker(parts, spec, options).run();
}

class QueueWorker {
  readonly #active = new Map<ActiveJob, Promise<void>>();
  readonly #worker: Worker;
  /** Stands for the next job's, which is not known until it is taken. */
  #lastLoad = 0;
  #atShareSinceMs?: number;
  #failures = 0;
  #failedMs = Number.NEGATIVE_INFINITY;
  #pausedUntilMs = 0;
  #isOver = false;
  #end = (_reason: unknown): void => {};
  #wake = (): void => {};

  constructor(
    private readonly parts: WorkerParts,
    private readonly spec: QueueSpec,
    private readonly options: WorkOptions,
  ) {
    this.#worker = new Worker(parts.store.queue.name, null, {
      connection: parts.connection.redis,
      prefix: PREFIX,
      lockDuration: parts.lockMs,
      stalledInterval: Math.ceil(parts.lockMs / 10),
      // BullMQ would also count the locks that a live worker has lost, so MOST_LOSSES is the limit.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    });
    this.#worker.on("error", parts.connection.reportError);
  }

  async run(): Promise<void> {
    const { connection, store, lockMs } = this.parts;
    const { signal, onLog } = this.options;
    const ended = new Promise<unknown>((resolve) => {
      this.#end = resolve;
    });
    const stop = (): void => this.#end(undefined);
    signal?.addEventListener("abort", stop);
    if (signal?.aborted) stop();
    const heartbeat = setInterval(() => connection.redis.status === "ready" && this.#renew(false), lockMs / 5);
    connection.redis.on("ready", () => this.#renew(true));
    this.#worker.startStalledCheckTimer().catch(connection.reportError);
    const fetching = this.#renew(false).then(() => {
      onLog?.(`Waiting for jobs from ${connection.address.label}.`);
      return this.#fetchAll();
    });

    const failure = await ended;
    this.#isOver = true;
    this.#wake();
    signal?.removeEventListener("abort", stop);
    clearInterval(heartbeat);
    for (const active of this.#active.keys()) active.stop();
    const handedBack = fetching.then(() => Promise.all(this.#active.values()));
    await connection.finish(handedBack.then(() => unregister(connection.redis, this.parts.id, this.spec)));
    await connection.finish(Promise.all([this.#worker.close(true), store.queue.close()]));
    if (failure) throw failure;
  }

  async #renew(hasReconnected: boolean): Promise<void> {
    const { connection, lockMs } = this.parts;
    if (this.#isOver) return;
    const renewals = [...this.#active.keys()].map((active) => active.renew(hasReconnected));
    await Promise.all([register(connection.redis, this.parts.id, this.spec, lockMs), ...renewals]).catch(
      connection.reportError,
    );
  }

  async #fetchAll(): Promise<void> {
    while (!this.#isOver) {
      await this.#fetch().catch(this.parts.connection.reportError);
      if (this.#isOver) return;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, POLL_MS);
        this.#wake = (): void => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  }

  async #fetch(): Promise<void> {
    if (!this.#canTake()) return;
    const share = await this.#share();
    while (this.#active.size < share && this.#canTake()) {
      const lock = randomUUID();
      const ticket = await this.#worker.getNextJob(lock, { block: false });
      if (!ticket) return;
      await this.#take(ticket, lock);
    }
  }

  #canTake(): boolean {
    if (this.#isOver || performance.now() < this.#pausedUntilMs) return false;
    if (this.#active.size === 0) return true;
    const load = [...this.#active.keys()].reduce((sum, active) => sum + active.load, this.#lastLoad);
    // The margin is for rounding: nine ninths add up to more than one.
    return load <= 1 + 1e-9;
  }

  /** An even share of the jobs, so that a small batch is spread. What the others then leave is anyone's. */
  async #share(): Promise<number> {
    const counts = await this.parts.store.queue.getJobCounts("waiting", "delayed", "active");
    const [waiting, active] = [counts.waiting + counts.delayed, counts.active];
    if (waiting === 0) {
      this.#atShareSinceMs = undefined;
      return 0;
    }
    const { matching } = await workersFor(this.parts.connection.redis, this.spec);
    const share = Math.ceil((waiting + active) / Math.max(1, matching.length));
    if (this.#active.size < share) return share;
    this.#atShareSinceMs ??= performance.now();
    return performance.now() < this.#atShareSinceMs + FAIR_SHARE_MS ? share : waiting + active;
  }

  async #take(ticket: Ticket, lock: string): Promise<void> {
    const { id, store } = this.parts;
    const stored = await store.read(ticket.id as string);
    if (!stored) {
      await ticket.moveToCompleted(null, lock, false);
      // A batch that still wants the job adds it again, and finds the answer if there is one.
      if (!(await store.stampOf(ticket.id as string))) await store.queue.remove(ticket.id as string);
    } else if (stored instanceof Error) {
      await this.#giveUp(ticket, lock, stored.message);
    } else if (stored.losses.inARow >= MOST_LOSSES.inARow || stored.losses.total >= MOST_LOSSES.total) {
      const found = `${stored.losses.total} workers crashed or went silent while they held job ${stored.job.id}`;
      await this.#giveUp(ticket, lock, `${found}. Check their logs and their memory before you run it again.`);
    } else if (stored.isDeclinedBy(id) || (stored.losses.inARow > 0 && this.#holdsSuspect())) {
      await postpone(ticket, lock, this.parts);
    } else await this.#start(new ActiveJob(this.parts, ticket, lock, stored));
  }

  /** With one such job at a time, the job that crashes workers is not given up together with its neighbours. */
  #holdsSuspect(): boolean {
    return [...this.#active.keys()].some((active) => active.mayCrash);
  }

  async #giveUp(ticket: Ticket, lock: string, reason: string): Promise<void> {
    this.options.onWarning?.(reason);
    await ticket.moveToFailed(new UnrecoverableError(reason), lock, false);
  }

  async #start(active: ActiveJob): Promise<void> {
    const { onLog } = this.options;
    const { stored } = active;
    if (this.#isOver) active.stop();
    const takenMs = performance.now();
    onLog?.(`Job ${stored.job.id}: taken.`);
    const tokens = stored.earlier.length + stored.generated.length;
    if (tokens > 0) onLog?.(`Job ${stored.job.id}: going on after token ${tokens}.`);
    const done = active.run().then((ending) => {
      this.#active.delete(active);
      this.#record(stored, ending, takenMs);
      this.#wake();
    });
    this.#active.set(active, done);
    // Decoding a job's files takes time, in which its lock must be renewed.
    await active.measure();
    this.#lastLoad = active.load;
  }

  #record({ job }: StoredJob, ending: Ending, takenMs: number): void {
    const { onLog, onWarning } = this.options;
    if (ending === "answered" && takenMs > this.#failedMs) this.#failures = 0;
    if (!(ending instanceof Error)) {
      onLog?.(`Job ${job.id}: ${ending === "lost" ? "its lock is gone, so it goes back to the queue" : ending}.`);
      return;
    }
    // Jobs that shared a pass fail together, which counts once.
    if (takenMs <= this.#failedMs) return;
    this.#failedMs = performance.now();
    const pauseMs = PAUSES[this.#failures++] * this.parts.lockMs;
    if (this.#failures > PAUSES.length) {
      this.#isOver = true;
      const message = `This worker failed ${this.#failures} times in a row, and has handed its jobs back: ${ending.message}`;
      this.#end(new Error(message, { cause: ending }));
    } else {
      this.#pausedUntilMs = this.#failedMs + pauseMs;
      onWarning?.(
        `Job ${job.id} failed and goes back to the queue. Taking none for ${pauseMs / 1000} s. ${ending.message}`,
      );
    }
  }
}
