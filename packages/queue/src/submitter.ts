// A batch's side of the queue. It trusts Redis with nothing: it keeps comparing what is there with what it still needs.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { checkOptions } from "@k3-engine/moe-runtime/internal";
import type { Job, JobRunner, Outcome, RunOptions, SavedToken } from "@k3-engine/server";
import { UnfinishedJobError } from "@k3-engine/server/internal";
import { addressOf } from "./address.ts";
import { Connection, RECONNECT_MS } from "./connection.ts";
import { adoptFormerJobs, expireFormerJobs } from "./migration.ts";
import { QUEUE_RULES, type QueueOptions } from "./options.ts";
import { workersFor } from "./registry.ts";
import { type QueueSpec, specOf } from "./spec.ts";
import { JobStore, removeBatch, type Submission, ticketOf } from "./store.ts";

const POLL_MS = 100;
/** Time for the workers to reconnect to a restarted server, and to put their tokens back before the jobs are taken. */
const RECONCILE_MS = 3 * RECONNECT_MS;
const REMEMBERED_REMOVALS = 10_000;

/** A runner that hands jobs to the workers with this model, precision and context limit. It loads no trunk. */
export async function openQueue(url: string, info: ModelInfo, options: QueueOptions = {}): Promise<JobRunner> {
  checkOptions("openQueue", options, QUEUE_RULES);
  const connection = await Connection.open(addressOf(url), options, options.signal);
  try {
    const spec = await specOf(info, options);
    return new Submitter(connection, spec.fingerprint ? spec : await specOfWorkers(connection, spec, options), options);
  } catch (error) {
    connection[Symbol.dispose]();
    throw error;
  }
}

/** The small files do not tell a fine-tune from its base, so all that can be done is to keep to one set of weights. */
async function specOfWorkers(connection: Connection, spec: QueueSpec, options: QueueOptions): Promise<QueueSpec> {
  for (let said = ""; ; await sleep(POLL_MS)) {
    options.signal?.throwIfAborted();
    if (connection.redis.status !== "ready") continue;
    const { matching, absence } = await workersFor(connection.redis, spec);
    const weights = [...new Set(matching.flatMap((worker) => worker.fingerprint ?? []))];
    if (weights.length > 1) {
      throw new Error(
        `Expected workers with one set of weights, found ${weights.length} sets, and this machine has none to compare. ` +
          "Stop the other workers, or start the batch on a machine with the weights.",
      );
    }
    if (weights.length === 1) {
      options.onWarning?.(`This machine has no weights to compare. The batch keeps to the workers' (${weights[0]}).`);
      return matching[0];
    }
    if (absence !== said) options.onWarning?.(absence);
    said = absence;
  }
}

interface Wanted extends Submission {
  onToken?(token: SavedToken): void;
  settle(result: Outcome | Error): void;
}

class Submitter implements JobRunner {
  readonly fingerprint: string;
  readonly formerIdentity?: string;
  readonly concurrency = 2048;
  readonly #store: JobStore;
  #batchId = randomBytes(8).toString("hex");
  /** Until the leftovers of earlier runs have been removed: the ids of the jobs that this run has to do. */
  #keptIds?: ReadonlySet<string>;
  #formerKeys?: Set<string>;
  /** By ticket. */
  readonly #wanted = new Map<string, Wanted>();
  readonly #unsent: Wanted[] = [];
  /** By ticket. An aborted job's tokens are fetched before it goes. */
  readonly #toRemove = new Map<string, Wanted | undefined>();
  /** A server that restarts from an old snapshot brings these back. */
  readonly #removed: string[] = [];
  readonly #loop: Promise<void>;
  #reconcileMs = performance.now() + RECONCILE_MS;
  #absence?: string;
  #isClosed = false;

  constructor(
    private readonly connection: Connection,
    private readonly spec: QueueSpec,
    private readonly options: QueueOptions,
  ) {
    this.fingerprint = spec.fingerprint as string;
    this.formerIdentity = spec.formerName;
    this.#store = new JobStore(connection, spec);
    connection.redis.on("ready", () => {
      this.#reconcileMs = performance.now() + RECONCILE_MS;
      for (const ticket of this.#removed.splice(0))
        if (!this.#wanted.has(ticket)) this.#toRemove.set(ticket, undefined);
    });
    this.#loop = this.#poll();
  }

  begin(batchId: string, jobIds: ReadonlySet<string>): void {
    this.#batchId = batchId;
    this.#keptIds = jobIds;
  }

  /** Aborting takes the job out of the queue. Its tokens still reach `onToken`, before this runner is disposed of. */
  run(job: Job, { earlier = [], onToken, signal }: RunOptions): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#isClosed) throw new Error("The queue has been disposed of. Open it again.");
      const submission = this.#store.submissionOf(this.#batchId, { job, earlier });
      const { ticket } = submission;
      if (this.#wanted.has(ticket)) throw new Error(`Expected each job once, found ${job.id} twice. Await the first.`);
      const end = (): void => {
        this.#wanted.delete(ticket);
        signal?.removeEventListener("abort", abort);
      };
      const abort = (): void => {
        end();
        this.#toRemove.set(ticket, wanted);
        reject(signal?.reason);
      };
      const settle = (result: Outcome | Error): void => {
        end();
        if (result instanceof Error) reject(result);
        else resolve(result);
      };
      const wanted = { ...submission, onToken, settle };
      signal?.addEventListener("abort", abort);
      this.#toRemove.delete(ticket);
      this.#wanted.set(ticket, wanted);
      this.#unsent.push(wanted);
    });
  }

  async forget({ id }: Job): Promise<void> {
    this.#toRemove.set(ticketOf(this.#batchId, id), undefined);
  }

  async #poll(): Promise<void> {
    while (!this.#isClosed) {
      for (const step of [this.#prune, this.#remove, this.#collect, this.#send, this.#reconcile]) {
        // Each on its own: a server that is full refuses new jobs until the finished ones are removed.
        if (!this.#isClosed) await step().catch(this.connection.reportError);
      }
      await sleep(POLL_MS);
    }
  }

  /** A killed run leaves jobs that are in the output by now, or that the input no longer has. */
  readonly #prune = async (): Promise<void> => {
    if (!this.#keptIds) return;
    await removeBatch(this.connection, this.#batchId, this.#keptIds);
    this.#keptIds = undefined;
  };

  readonly #send = (): Promise<void> => this.#submit(this.#unsent.splice(0).filter(this.#isWanted));

  readonly #isWanted = (wanted: Wanted): boolean => this.#wanted.get(wanted.ticket) === wanted;

  async #submit(jobs: readonly Wanted[]): Promise<void> {
    if (jobs.length === 0) return;
    const queueName = this.spec.formerName;
    this.#formerKeys ??= await expireFormerJobs(this.connection);
    if (queueName) await adoptFormerJobs(this.connection, this.#store, { queueName, keys: this.#formerKeys }, jobs);
    await this.#store.submit(jobs);
  }

  readonly #collect = async (): Promise<void> => {
    const ended = (await this.#store.ended()).flatMap((ticket) => this.#wanted.get(ticket) ?? []);
    await Promise.all(ended.map(async (wanted) => this.#settle(wanted, await this.#store.resultOf(wanted))));
  };

  /** The batch gets the tokens too, with which a later run goes on with an answer that is cut or unfinished. */
  async #settle(wanted: Wanted, result: Outcome | Error | undefined): Promise<void> {
    if (!result) return;
    const tokens = await this.#store.tokensOf(wanted);
    if (!this.#isWanted(wanted)) return;
    try {
      for (const token of tokens) wanted.onToken?.(token);
    } catch (error) {
      wanted.settle(error as Error);
      return;
    }
    // `onToken` may have aborted the job, whose tokens must not be given twice.
    if (!this.#isWanted(wanted) || result instanceof Error) this.#toRemove.set(wanted.ticket, undefined);
    const message = result instanceof Error && `The workers could not answer it: ${result.message}`;
    wanted.settle(message ? new UnfinishedJobError(message) : result);
  }

  readonly #remove = async (): Promise<void> => {
    const remove = async ([ticket, aborted]: [string, Wanted | undefined]): Promise<void> => {
      const tokens = aborted ? await this.#store.tokensOf(aborted) : [];
      if (!this.#toRemove.has(ticket)) return;
      this.#toRemove.set(ticket, undefined);
      try {
        for (const token of tokens) aborted?.onToken?.(token);
      } catch {
        // The batch cannot store them, as on a full disk, so they stay in Redis for its next run.
        this.#toRemove.delete(ticket);
        return;
      }
      await this.#store.remove(ticket);
      if (this.#toRemove.delete(ticket)) this.#removed.push(ticket);
    };
    await Promise.all([...this.#toRemove].map(remove));
    this.#removed.splice(0, this.#removed.length - REMEMBERED_REMOVALS);
  };

  readonly #reconcile = async (): Promise<void> => {
    if (performance.now() < this.#reconcileMs || this.#wanted.size === 0) return;
    const due = this.#reconcileMs;
    const { matching, absence } = await workersFor(this.connection.redis, this.spec);
    // The server has restarted in the meantime.
    if (this.#reconcileMs !== due) return;
    this.#reconcileMs = performance.now() + RECONCILE_MS;
    if (matching.length === 0 && absence !== this.#absence) this.options.onWarning?.(absence);
    if (matching.length > 0 && this.#absence) this.options.onLog?.("A worker has joined.");
    this.#absence = matching.length === 0 ? absence : undefined;
    const jobs = [...this.#wanted.values()];
    await this.#submit(jobs);
    const ids = matching.map(({ id }) => id);
    if (ids.length === 0) return;
    await Promise.all(jobs.map(async (wanted) => this.#settle(wanted, await this.#store.declineOf(wanted, ids))));
  };

  /** Jobs that are neither answered nor aborted stay in the queue, and the workers go on with them. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    for (const { settle } of this.#wanted.values())
      settle(new Error("The queue was disposed of before the job ended."));
    const closed = this.#loop.then(this.#prune).then(this.#remove);
    await this.connection.finish(closed.then(() => this.#store.queue.close()));
    this.connection[Symbol.dispose]();
    if (this.#toRemove.size > 0) {
      const left = `Jobs that remain in Redis: ${this.#toRemove.size}.`;
      this.options.onWarning?.(`${left} Run the batch again or cancel it, or they expire in a week.`);
    }
    // The batch closes its journal next.
    this.#toRemove.clear();
  }
}
