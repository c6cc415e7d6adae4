// One job in a worker's hands, from taking it to giving back its outcome or the job itself.

import type { Model } from "@k3-engine/moe-runtime";
import type { Draw, Job } from "@k3-engine/server";
import { prepare, runJob } from "@k3-engine/server/internal";
import type { Job as Ticket } from "bullmq";
import type { Connection } from "./connection.ts";
import type { JobStore } from "./store.ts";

export interface WorkerParts {
  readonly model: Model;
  readonly store: JobStore;
  readonly connection: Connection;
  readonly lockMs: number;
}

/** An error is a failure of this machine. */
export type Ending = "answered" | "handed back" | "lost" | Error;

export class ActiveJob {
  /** The share of the model's room that the job needs. */
  readonly load: number = 0;
  readonly #choices: number = 0;
  readonly #stopped = new AbortController();
  /** By choice. */
  #draws: Draw[][] = [];
  #isLost = false;

  constructor(
    private readonly parts: WorkerParts,
    private readonly ticket: Ticket,
    private readonly token: string,
    readonly job: Job,
  ) {
    try {
      const { prompts, choicesPerPrompt, maxTokens } = prepare(parts.model.info, job.url, job.body, job);
      const longest = Math.max(...prompts.map((prompt) => prompt.length));
      const tokens = Math.min(longest + maxTokens, parts.model.info.contextLimit);
      this.#choices = prompts.length * choicesPerPrompt;
      this.load = this.#choices / Math.max(1, parts.model.roomFor(tokens));
    } catch {
      // Running the job turns the same error into its outcome.
    }
  }

  /** Never rejects. If Redis does not take the ending, the lock runs out and the job moves on with its draws. */
  async run(onResume: (tokens: number) => void): Promise<Ending> {
    const { model, store, connection } = this.parts;
    const { ticket, token, job } = this;
    const { signal } = this.#stopped;
    try {
      this.#draws = await store.drawsOf(job.id, model.identity, this.#choices);
    } catch (error) {
      connection.reportError(error);
      return "lost";
    }
    const earlier = this.#draws.flat();
    if (earlier.length > 0) onResume(earlier.length);
    const result = await runJob(model, job, { earlier, signal, onDraw: this.#keep }).catch((error) =>
      error instanceof Error ? error : new Error(String(error)),
    );
    const ending = result instanceof Error ? (signal.aborted ? "handed back" : result) : "answered";
    try {
      if (this.#isLost) return "lost";
      if (!(result instanceof Error)) {
        await store.saveOutcome(job.id, result);
        await ticket.moveToCompleted(null, token, false);
      } else if (signal.aborted) await ticket.moveToWait(token);
      else await ticket.moveToFailed(result, token, false);
      return ending;
    } catch (error) {
      // BullMQ's own codes say that the job or its lock is gone, as after a restart.
      if (typeof (error as { code?: unknown }).code !== "number") connection.reportError(error);
      await this.#saveAll().catch(connection.reportError);
      return ending instanceof Error ? ending : "lost";
    }
  }

  readonly #keep = (draw: Draw): void => {
    const { model, store, connection } = this.parts;
    const at = this.#draws[draw.choice].push(draw) - 1;
    store.saveDraws(this.job.id, model.identity, draw.choice, at, [draw]).catch(connection.reportError);
  };

  async #saveAll(): Promise<void> {
    const { model, store } = this.parts;
    await Promise.all(
      this.#draws.map((draws, choice) => store.saveDraws(this.job.id, model.identity, choice, 0, draws)),
    );
  }

  /** A server that has restarted may have lost draws, the lock, or both. */
  async renew(hasReconnected: boolean): Promise<void> {
    if (hasReconnected) await this.#saveAll();
    if (await this.ticket.extendLock(this.token, this.parts.lockMs)) return;
    this.#isLost = true;
    this.stop();
  }

  stop(): void {
    this.#stopped.abort(new Error("The job goes back to the queue."));
  }
}
