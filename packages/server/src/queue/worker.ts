// A worker's side of the queue. It fetches jobs itself, since how many it can hold depends on their lengths.
import { randomUUID } from "node:crypto";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { type Job as Ticket, UnrecoverableError, Worker } from "bullmq";
import { addressOf } from "./address.ts";
import { Claim, type Ending, type Workplace } from "./claim.ts";
import { Connection } from "./connection.ts";
import type { WorkOptions } from "./options.ts";
import { announce, rosterFor, withdraw } from "./roster.ts";
import { JobStore, jobOf, PREFIX } from "./store.ts";
import { type Terms, termsOf } from "./terms.ts";

/** How long a silent worker keeps its jobs. */
const LOCK_MS = 10_000;
const POLL_MS = 200;
/** How long jobs beyond this worker's share are left for the others. */
const COURTESY_MS = 2000;
/** The pauses after failures in a row, in lock times. One more failure ends the worker. */
const PAUSES = [0.1, 1, 6];

export async function runWorker(url: string, info: ModelInfo, options: WorkOptions, lockMs = LOCK_MS): Promise<void> {
  const { signal } = options;
  using connection = await Connection.open(addressOf(url), options, signal);
  const terms = await termsOf(info, options);
  await using model = await options.load();
  await new Shift({ model, store: new JobStore(connection, terms), connection, lockMs }, terms, options).run();
}

class Shift {
  readonly #id = randomUUID();
  readonly #claims = new Map<Claim, Promise<void>>();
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
    private readonly place: Workplace,
    private readonly terms: Terms,
    private readonly options: WorkOptions,
  ) {
    this.#worker = new Worker(place.store.queue.name, null, {
      connection: place.connection.redis,
      prefix: PREFIX,
      lockDuration: place.lockMs,
      stalledInterval: Math.ceil(place.lockMs / 10),
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    });
    this.#worker.on("error", place.connection.complain);
  }

  async run(): Promise<void> {
    const { connection, store, lockMs } = this.place;
    const { signal, onLog } = this.options;
    const ended = new Promise<unknown>((resolve) => {
      this.#end = resolve;
    });
    const stop = (): void => this.#end(undefined);
    signal?.addEventListener("abort", stop);
    if (signal?.aborted) stop();
    const heart = setInterval(() => connection.redis.status === "ready" && this.#beat(false), lockMs / 5);
    connection.redis.on("ready", () => this.#beat(true));
    this.#worker.startStalledCheckTimer().catch(connection.complain);
    const fetching = this.#beat(false).then(() => {
      onLog?.(`Waiting for jobs from ${connection.address.label}.`);
      return this.#fetchAll();
    });

    const failure = await ended;
    this.#isOver = true;
    this.#wake();
    signal?.removeEventListener("abort", stop);
    clearInterval(heart);
    for (const claim of this.#claims.keys()) claim.stop();
    const handedBack = fetching.then(() => Promise.all(this.#claims.values()));
    await connection.finish(handedBack.then(() => withdraw(connection.redis, this.#id, this.terms)));
    await connection.finish(Promise.all([this.#worker.close(true), store.queue.close()]));
    if (failure) throw failure;
  }

  async #beat(hasReconnected: boolean): Promise<void> {
    const { connection, lockMs } = this.place;
    if (this.#isOver) return;
    const renewals = [...this.#claims.keys()].map((claim) => claim.renew(hasReconnected));
    await Promise.all([announce(connection.redis, this.#id, this.terms, lockMs), ...renewals]).catch(
      connection.complain,
    );
  }

  async #fetchAll(): Promise<void> {
    while (!this.#isOver) {
      await this.#fetch().catch(this.place.connection.complain);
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
    while (this.#claims.size < share && this.#canTake()) {
      const token = randomUUID();
      const ticket = await this.#worker.getNextJob(token, { block: false });
      if (!ticket) return;
      await this.#take(ticket, token);
    }
  }

  #canTake(): boolean {
    if (this.#isOver || performance.now() < this.#pausedUntilMs) return false;
    if (this.#claims.size === 0) return true;
    const load = [...this.#claims.keys()].reduce((sum, claim) => sum + claim.load, this.#lastLoad);
    // The margin is for rounding: nine ninths add up to more than one.
    return load <= 1 + 1e-9;
  }

  /** An even share of the jobs, so that a small batch is spread. What the others then leave is anyone's. */
  async #share(): Promise<number> {
    const { waiting, active } = await this.place.store.queue.getJobCounts("waiting", "active");
    if (waiting === 0) {
      this.#atShareSinceMs = undefined;
      return 0;
    }
    const { able } = await rosterFor(this.place.connection.redis, this.terms);
    const share = Math.ceil((waiting + active) / Math.max(1, able.length));
    if (this.#claims.size < share) return share;
    this.#atShareSinceMs ??= performance.now();
    return performance.now() < this.#atShareSinceMs + COURTESY_MS ? share : waiting + active;
  }

  async #take(ticket: Ticket, token: string): Promise<void> {
    const { onLog, onWarning } = this.options;
    const job = jobOf(ticket.data);
    if (job instanceof Error) {
      onWarning?.(job.message);
      await ticket.moveToFailed(new UnrecoverableError(job.message), token, false);
      return;
    }
    const claim = new Claim(this.place, ticket, token, job);
    if (this.#isOver) claim.stop();
    const takenMs = performance.now();
    this.#lastLoad = claim.load;
    onLog?.(`Job ${job.id}: taken.`);
    const running = claim.run((tokens) => onLog?.(`Job ${job.id}: going on after token ${tokens}.`));
    const done = running.then((ending) => {
      this.#claims.delete(claim);
      this.#record(claim, ending, takenMs);
      this.#wake();
    });
    this.#claims.set(claim, done);
  }

  #record({ job }: Claim, ending: Ending, takenMs: number): void {
    const { onLog, onWarning } = this.options;
    if (ending === "answered" && takenMs > this.#failedMs) this.#failures = 0;
    if (!(ending instanceof Error)) {
      onLog?.(`Job ${job.id}: ${ending === "lost" ? "its lock is gone, so it goes back to the queue" : ending}.`);
      return;
    }
    // Jobs that shared a pass fail together, which counts once.
    if (takenMs <= this.#failedMs) return;
    this.#failedMs = performance.now();
    const pauseMs = PAUSES[this.#failures++] * this.place.lockMs;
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
