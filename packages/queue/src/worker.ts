// A worker's side of the queue. It fetches jobs itself, since how many it can hold depends on their lengths.
import { randomUUID } from "node:crypto";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { type Job as Ticket, UnrecoverableError, Worker } from "bullmq";
import { ActiveJob, type Ending, type WorkerParts } from "./active-job.ts";
import { addressOf } from "./address.ts";
import { Connection } from "./connection.ts";
import type { WorkOptions } from "./options.ts";
import { register, unregister, workersFor } from "./registry.ts";
import { type QueueSpec, specOf } from "./spec.ts";
import { JobStore, jobOf, PREFIX } from "./store.ts";

const LOCK_MS = 10_000;
const POLL_MS = 200;
/** How long jobs beyond this worker's share are left for the others. */
const FAIR_SHARE_MS = 2000;
/** The pauses after failures in a row, in lock times. One more failure ends the worker. */
const PAUSES = [0.1, 1, 6];

/** Answers jobs until the signal aborts. Rejects if the machine keeps failing. */
export async function work(url: string, info: ModelInfo, options: WorkOptions): Promise<void> {
  const { signal, lockMs = LOCK_MS } = options;
  using connection = await Connection.open(addressOf(url), options, signal);
  const spec = await specOf(info, options);
  await using model = await options.load();
  await new QueueWorker({ model, store: new JobStore(connection, spec), connection, lockMs }, spec, options).run();
}

class QueueWorker {
  readonly #id = randomUUID();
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
    await connection.finish(handedBack.then(() => unregister(connection.redis, this.#id, this.spec)));
    await connection.finish(Promise.all([this.#worker.close(true), store.queue.close()]));
    if (failure) throw failure;
  }

  async #renew(hasReconnected: boolean): Promise<void> {
    const { connection, lockMs } = this.parts;
    if (this.#isOver) return;
    const renewals = [...this.#active.keys()].map((active) => active.renew(hasReconnected));
    await Promise.all([register(connection.redis, this.#id, this.spec, lockMs), ...renewals]).catch(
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
      const token = randomUUID();
      const ticket = await this.#worker.getNextJob(token, { block: false });
      if (!ticket) return;
      await this.#take(ticket, token);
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
    const { waiting, active } = await this.parts.store.queue.getJobCounts("waiting", "active");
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

  async #take(ticket: Ticket, token: string): Promise<void> {
    const { onLog, onWarning } = this.options;
    const job = jobOf(ticket.data);
    if (job instanceof Error) {
      onWarning?.(job.message);
      await ticket.moveToFailed(new UnrecoverableError(job.message), token, false);
      return;
    }
    const active = new ActiveJob(this.parts, ticket, token, job);
    if (this.#isOver) active.stop();
    const takenMs = performance.now();
    this.#lastLoad = active.load;
    onLog?.(`Job ${job.id}: taken.`);
    const running = active.run((tokens) => onLog?.(`Job ${job.id}: going on after token ${tokens}.`));
    const done = running.then((ending) => {
      this.#active.delete(active);
      this.#record(active, ending, takenMs);
      this.#wake();
    });
    this.#active.set(active, done);
  }

  #record({ job }: ActiveJob, ending: Ending, takenMs: number): void {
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
