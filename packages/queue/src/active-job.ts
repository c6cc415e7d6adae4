// One job that a worker holds, from taking it to giving back its outcome or the job itself.
import type { Model } from "@k3-engine/moe-runtime";
import type { Outcome, SavedToken } from "@k3-engine/server";
import { measure, prepareJob, runJob, UnfinishedJobError } from "@k3-engine/server/internal";
import type { Job as Ticket } from "bullmq";
import type { Connection } from "./connection.ts";
import type { JobStore, StoredJob } from "./store.ts";

export interface WorkerParts {
  readonly id: string;
  readonly model: Model;
  readonly store: JobStore;
  readonly connection: Connection;
  readonly lockMs: number;
}

/** An error is a failure of this machine. */
export type Ending = "answered" | "handed back" | "too large for this worker" | "lost" | Error;

/** Leaves a job to the other workers, or to this one a little later. */
export function postpone(ticket: Ticket, lock: string, { lockMs }: WorkerParts): Promise<void> {
  return ticket.moveToDelayed(Date.now() + lockMs / 5, lock);
}

export class ActiveJob {
  /** The share of the model's room that the job needs. Until it is measured, all. */
  load = 1;
  readonly #stopped = new AbortController();
  /** The tokens of this worker. */
  readonly #tokens: SavedToken[] = [];
  #isLost = false;
  #prepared: ReturnType<typeof prepareJob> | undefined;

  constructor(
    private readonly parts: WorkerParts,
    private readonly ticket: Ticket,
    private readonly lock: string,
    readonly stored: StoredJob,
  ) {}

  /** Never rejects. */
  async measure(): Promise<void> {
    const { model } = this.parts;
    try {
      const { limits, sequenceTokens } = measure(await this.#prepare(), model.info);
      this.load = limits.length / Math.max(1, model.roomFor(sequenceTokens));
    } catch {
      // Running the job turns the same error into its outcome.
      this.load = 0;
    }
  }

  #prepare(): ReturnType<typeof prepareJob> {
    this.#prepared ??= prepareJob(this.stored.job, this.parts.model.info, this.#stopped.signal);
    return this.#prepared;
  }

  /** Whether its last worker went silent before the job gave a token, and it has given none since. */
  get mayCrash(): boolean {
    return this.stored.losses.inARow > 0 && this.#tokens.length === 0;
  }

  /** Never rejects. If Redis does not take the ending, the lock runs out and the job moves on with its tokens. */
  async run(): Promise<Ending> {
    let result: Outcome | Error | undefined;
    try {
      // Counted beforehand, since a worker that the job kills cannot say so.
      await this.#saveLosses(1);
      result = await this.#answer();
      await this.#saveLosses(0);
      return this.#isLost ? "lost" : await this.#end(result);
    } catch (error) {
      const { reportError } = this.parts.connection;
      // BullMQ's own codes say that the job or its lock is gone, as after a restart.
      if (typeof (error as { code?: unknown }).code !== "number") reportError(error);
      await this.#restore().catch(reportError);
      const isFailure = result instanceof Error && !(result instanceof UnfinishedJobError);
      return isFailure && !this.#stopped.signal.aborted ? (result as Error) : "lost";
    }
  }

  #answer(): Promise<Outcome | Error> {
    const { model, store, connection } = this.parts;
    const { job, ticket } = this.stored;
    const earlier = [...this.stored.earlier, ...this.stored.generated];
    const names = store.tokenFieldsOf(job, earlier);
    const onToken = (token: SavedToken): void => {
      store.save(ticket, [[names.add(token), token]]).catch(connection.reportError);
      if (this.#tokens.push(token) === 1) this.#saveLosses(1).catch(connection.reportError);
    };
    return runJob(model, job, { earlier, signal: this.#stopped.signal, onToken }, this.#prepare()).catch((error) =>
      error instanceof Error ? error : new Error(String(error)),
    );
  }

  async #end(result: Outcome | Error): Promise<Ending> {
    const { parts, ticket, lock, stored } = this;
    if (!(result instanceof Error)) {
      await parts.store.saveOutcome(stored, result);
      await ticket.moveToCompleted(null, lock, false);
      return "answered";
    }
    if (this.#stopped.signal.aborted) {
      await ticket.moveToWait(lock);
      return "handed back";
    }
    if (result instanceof UnfinishedJobError) {
      await parts.store.decline(stored, parts.id, result.message);
      await postpone(ticket, lock, parts);
      return "too large for this worker";
    }
    await ticket.moveToFailed(result, lock, false);
    return result;
  }

  #saveLosses(more: 0 | 1): Promise<void> {
    const { total, inARow } = this.stored.losses;
    const losses = { total: total + more, inARow: this.#tokens.length > 0 ? 0 : inARow + more };
    return this.parts.store.save(this.stored.ticket, [["losses", losses]]);
  }

  #restore(): Promise<void> {
    return this.parts.store.restore(this.stored, [...this.stored.generated, ...this.#tokens]);
  }

  /** A server that has restarted may have lost tokens, the lock, or both. A batch may have cancelled or changed the job. */
  async renew(hasReconnected: boolean): Promise<void> {
    if (hasReconnected) await this.#restore();
    this.#isLost ||= !(await this.ticket.extendLock(this.lock, this.parts.lockMs));
    if (this.#isLost || (await this.parts.store.stampOf(this.stored.ticket)) !== this.stored.stamp) this.stop();
  }

  stop(): void {
    this.#stopped.abort(new Error("The job goes back to the queue."));
  }
}
