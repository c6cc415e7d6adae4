// A batch's side of the queue. It trusts Redis with nothing: it keeps comparing what is there with what it still needs.

import { setTimeout as sleep } from "node:timers/promises";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import type { Job, JobRunner, Outcome, RunOptions } from "@k3-engine/server";
import { quote } from "@k3-engine/server/internal";
import { addressOf } from "./address.ts";
import { Connection, RECONNECT_MS } from "./connection.ts";
import type { QueueOptions } from "./options.ts";
import { workersFor } from "./registry.ts";
import { type QueueSpec, queueNameOf, specOf } from "./spec.ts";
import { JobStore } from "./store.ts";

const POLL_MS = 100;
/** Time for the workers to reconnect to a restarted server, and to put their draws back before the jobs are taken. */
const RECONCILE_MS = 3 * RECONNECT_MS;
const REMEMBERED_REMOVALS = 10_000;

/** A runner that hands jobs to the workers with this model, precision and context limit. It loads no trunk. */
export async function openQueue(url: string, info: ModelInfo, options: QueueOptions = {}): Promise<JobRunner> {
  const connection = await Connection.open(addressOf(url), options, options.signal);
  try {
    const spec = await specOf(info, options);
    spec.weights ??= await weightsOfWorkers(connection, spec, options);
    return new Submitter(connection, spec, options);
  } catch (error) {
    connection[Symbol.dispose]();
    throw error;
  }
}

/** The small files do not tell a fine-tune from its base, so all that can be done is to keep to one set of weights. */
async function weightsOfWorkers(connection: Connection, spec: QueueSpec, options: QueueOptions): Promise<string> {
  for (let said = ""; ; await sleep(POLL_MS)) {
    options.signal?.throwIfAborted();
    if (connection.redis.status !== "ready") continue;
    const { matching, absence } = await workersFor(connection.redis, spec);
    const weights = [...new Set(matching.flatMap((worker) => worker.weights ?? []))];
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
  #reconcileMs = performance.now() + RECONCILE_MS;
  #absence?: string;
  #isClosed = false;

  constructor(
    private readonly connection: Connection,
    private readonly spec: QueueSpec,
    private readonly options: QueueOptions,
  ) {
    this.identity = queueNameOf(spec);
    this.#store = new JobStore(connection, spec);
    connection.redis.on("ready", () => {
      this.#reconcileMs = performance.now() + RECONCILE_MS;
      for (const id of this.#removed.splice(0)) this.#toRemove.add(id);
    });
    this.#loop = this.#poll();
  }

  run(job: Job, { signal }: RunOptions): Promise<Outcome> {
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
      for (const step of [this.#remove, this.#collect, this.#send, this.#reconcile]) {
        // Each on its own: a server that is full refuses new jobs until the finished ones are removed.
        if (!this.#isClosed) await step().catch(this.connection.reportError);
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
