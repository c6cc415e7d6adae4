// A batch's side of the queue. It trusts Redis with nothing: it keeps comparing what is there with what it still needs.
import { setTimeout as sleep } from "node:timers/promises";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import type { Job } from "../jobs/job.ts";
import type { Attempt, JobRunner, Outcome } from "../jobs/runner.ts";
import { quote } from "../openai/json.ts";
import { addressOf } from "./address.ts";
import { Connection, RECONNECT_MS } from "./connection.ts";
import type { QueueOptions } from "./options.ts";
import { rosterFor } from "./roster.ts";
import { JobStore } from "./store.ts";
import { queueNameOf, type Terms, termsOf } from "./terms.ts";

const POLL_MS = 100;
/** Time for the workers to reconnect to a restarted server, and to put their draws back before the jobs are taken. */
const AUDIT_MS = 3 * RECONNECT_MS;
const REMEMBERED_REMOVALS = 10_000;

export async function openSubmitter(url: string, info: ModelInfo, options: QueueOptions): Promise<JobRunner> {
  const connection = await Connection.open(addressOf(url), options, options.signal);
  try {
    const terms = await termsOf(info, options);
    terms.weights ??= await weightsOfWorkers(connection, terms, options);
    return new Submitter(connection, terms, options);
  } catch (error) {
    connection[Symbol.dispose]();
    throw error;
  }
}

/** The small files do not tell a fine-tune from its base, so all that can be done is to keep to one set of weights. */
async function weightsOfWorkers(connection: Connection, terms: Terms, options: QueueOptions): Promise<string> {
  for (let said = ""; ; await sleep(POLL_MS)) {
    options.signal?.throwIfAborted();
    if (connection.redis.status !== "ready") continue;
    const { able, absence } = await rosterFor(connection.redis, terms);
    const weights = [...new Set(able.flatMap((worker) => worker.weights ?? []))];
    if (weights.length > 1) {
      throw new Error(
        `Expected workers with one set of weights, found ${weights.length} sets, and this machine has none to compare. ` +
          "Stop the other workers, or start the batch on a machine with the weights.",
      );
    }
    if (weights.length === 1) {
      options.onWarning?.(`This machine has no weights to compare. The batch keeps to the workers' (${weights[0]}).`);
      return weights[0];
    }
    if (absence !== said) options.onWarning?.(absence);
    said = absence;
  }
}

interface Wanted {
  readonly job: Job;
  settle(result: Outcome | Error): void;
}

class Submitter implements JobRunner {
  readonly identity: string;
  readonly concurrency = 2048;
  readonly #store: JobStore;
  readonly #wanted = new Map<string, Wanted>();
  readonly #unsent: Job[] = [];
  readonly #toRemove = new Set<string>();
  /** A server that restarts from an old snapshot brings these back. */
  readonly #removed: string[] = [];
  readonly #loop: Promise<void>;
  #auditMs = performance.now() + AUDIT_MS;
  #absence?: string;
  #isClosed = false;

  constructor(
    private readonly connection: Connection,
    private readonly terms: Terms,
    private readonly options: QueueOptions,
  ) {
    this.identity = queueNameOf(terms);
    this.#store = new JobStore(connection, terms);
    connection.redis.on("ready", () => {
      this.#auditMs = performance.now() + AUDIT_MS;
      for (const id of this.#removed.splice(0)) this.#toRemove.add(id);
    });
    this.#loop = this.#poll();
  }

  run(job: Job, { signal }: Attempt): Promise<Outcome> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#isClosed) throw new Error("The queue has been disposed of. Open it again.");
      if (this.#wanted.has(job.id)) throw new Error(`Expected each job once, found ${job.id} twice. Await the first.`);
      const end = (): void => {
        this.#wanted.delete(job.id);
        signal?.removeEventListener("abort", abort);
      };
      const abort = (): void => {
        end();
        reject(signal?.reason);
      };
      const settle = (result: Outcome | Error): void => {
        end();
        if (result instanceof Error) reject(result);
        else resolve(result);
      };
      signal?.addEventListener("abort", abort);
      this.#toRemove.delete(job.id);
      this.#wanted.set(job.id, { job, settle });
      this.#unsent.push(job);
    });
  }

  /** Another batch that still wants the same job finds it missing, and adds it again. */
  async forget({ id }: Job): Promise<void> {
    this.#toRemove.add(id);
  }

  async #poll(): Promise<void> {
    while (!this.#isClosed) {
      for (const step of [this.#remove, this.#collect, this.#send, this.#audit]) {
        // Each on its own: a server that is full refuses new jobs until the finished ones are removed.
        if (!this.#isClosed) await step().catch(this.connection.complain);
      }
      await sleep(POLL_MS);
    }
  }

  readonly #send = (): Promise<void> =>
    this.#store.addMissing(this.#unsent.splice(0).filter(({ id }) => this.#wanted.has(id)));

  readonly #collect = async (): Promise<void> => {
    const ended = (await this.#store.ended()).filter((id) => this.#wanted.has(id));
    await Promise.all(ended.map(async (id) => this.#settle(id, await this.#store.resultOf(id))));
  };

  #settle(id: string, result: Outcome | Error | undefined): void {
    const wanted = this.#wanted.get(id);
    if (!wanted || !result) return;
    if (result instanceof Error) {
      // So that the next run begins it afresh.
      this.#toRemove.add(id);
      wanted.settle(new Error(`The workers could not answer ${quote(wanted.job.customId)}: ${result.message}`));
    } else wanted.settle(result);
  }

  readonly #remove = async (): Promise<void> => {
    const remove = async (id: string): Promise<void> => {
      if ((await this.#store.remove(id)) && this.#toRemove.delete(id)) this.#removed.push(id);
    };
    await Promise.all([...this.#toRemove].map(remove));
    this.#removed.splice(0, this.#removed.length - REMEMBERED_REMOVALS);
  };

  readonly #audit = async (): Promise<void> => {
    if (performance.now() < this.#auditMs || this.#wanted.size === 0) return;
    const due = this.#auditMs;
    const { able, absence } = await rosterFor(this.connection.redis, this.terms);
    // The server has restarted in the meantime.
    if (this.#auditMs !== due) return;
    this.#auditMs = performance.now() + AUDIT_MS;
    if (able.length === 0 && absence !== this.#absence) this.options.onWarning?.(absence);
    if (able.length > 0 && this.#absence) this.options.onLog?.("A worker has joined.");
    this.#absence = able.length === 0 ? absence : undefined;
    await this.#store.addMissing([...this.#wanted.values()].map(({ job }) => job));
  };

  /** Unanswered jobs stay in the queue, and the workers go on with them. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    for (const { settle } of this.#wanted.values())
      settle(new Error("The queue was disposed of before the job ended."));
    await this.connection.finish(this.#loop.then(this.#remove).then(() => this.#store.queue.close()));
    this.connection[Symbol.dispose]();
    if (this.#toRemove.size > 0) {
      this.options.onWarning?.(
        `Finished jobs that remain in Redis: ${this.#toRemove.size}. Delete the keys under k3:${this.identity}: to clear them.`,
      );
    }
  }
}
