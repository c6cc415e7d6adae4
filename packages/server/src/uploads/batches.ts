// OpenAI's batches. They run one after another through `runBatch`, and a server that starts goes on with the open ones.
import { rm } from "node:fs/promises";
import type { Model } from "@k3-engine/moe-runtime";
import { ApiError, toApiError } from "../answers/errors.ts";
import type { SavedToken } from "../answers/saved-token.ts";
import { runBatch } from "../jobs/batch.ts";
import { JobFile } from "../jobs/job-file.ts";
import { type JobRunner, localRunner, UnfinishedJobError, type Workload } from "../jobs/runner.ts";
import { BATCH_PREFIX, type BatchRecord, batchFile, errorsOf, isOpen, newBatch, type Status } from "./batch-record.ts";
import type { Files } from "./files.ts";
import { nowSeconds, Records } from "./records.ts";
import { publishResults } from "./results.ts";

const MAX_OPEN_BATCHES = 1000;
/** Older ones are forgotten. Their files stay. */
const MAX_ENDED_BATCHES = 10_000;
/** Holds the results and the journal while a batch is open. */
const WORK = "work";

export interface BatchSettings {
  readonly model: Promise<Model>;
  readonly modelName: string;
  readonly maxTokens?: number;
  onLog?(line: string): void;
  onToken?(): void;
}

export class Batches extends Records<BatchRecord> implements AsyncDisposable {
  /** Those that the machine failed, until `retry`. */
  readonly #stalled = new Set<string>();
  #running?: { readonly batch: BatchRecord; readonly stop: AbortController; readonly ended: Promise<void> };
  /** A record changes in one of these steps at a time. */
  #changes: Promise<unknown> = Promise.resolve();
  #model?: Model;
  #isClosed = false;

  constructor(
    private readonly root: string,
    private readonly files: Files,
    private readonly settings: BatchSettings,
  ) {
    super(root, BATCH_PREFIX, batchFile);
  }

  async start(): Promise<void> {
    for (const batch of this.all) {
      if (batch.status === "cancelling") await this.#end(batch, "cancelled");
      else if (!isOpen(batch)) await this.#removeWork(batch);
    }
    const begin = (model: Model): void => {
      this.#model = model;
      this.#runNext();
    };
    this.settings.model.then(begin, () => {});
  }

  create(body: unknown): Promise<BatchRecord> {
    return this.#inTurn(async () => {
      const batch = newBatch(body, this.settings.modelName);
      const { purpose } = this.files.get(batch.input_file_id, "input_file_id");
      if (purpose !== "batch")
        throw new ApiError(400, "Expected a file of jobs, found one of results. Upload the jobs.");
      if (this.all.filter(isOpen).length >= MAX_OPEN_BATCHES) {
        throw new ApiError(429, `${MAX_OPEN_BATCHES} batches are waiting. Wait for one, or cancel one.`);
      }
      this.files.expectRoom();
      const ended = this.all.filter((each) => !isOpen(each));
      for (const { id } of ended.slice(0, -MAX_ENDED_BATCHES)) await this.remove(id);
      await this.makeFolder(batch.id);
      await this.save(batch);
      this.#runNext();
      return batch;
    });
  }

  /** Resolves once the answers so far are in its output file. */
  async cancel(id: string): Promise<BatchRecord> {
    const batch = this.get(id);
    await this.#inTurn(async () => {
      if (isOpen(batch)) await this.#enter(batch, "cancelling");
      else if (batch.status !== "cancelled") throw new ApiError(409, `The batch has ${batch.status} already.`);
    });
    if (this.#running?.batch === batch) await this.#stop();
    await this.#end(batch, "cancelled");
    return batch;
  }

  /** A batch reads its file until it ends. */
  deleteFile(id: string): Promise<void> {
    return this.#inTurn(async () => {
      this.files.get(id);
      const reader = this.all.find((batch) => batch.input_file_id === id && isOpen(batch));
      if (reader) throw new ApiError(409, `${reader.id} still needs this file. Wait for that batch, or cancel it.`);
      await this.files.remove(id);
    });
  }

  /** The ids of the open ones that are not running. */
  get waiting(): string[] {
    return this.all.flatMap((batch) => (isOpen(batch) && batch !== this.#running?.batch ? batch.id : []));
  }

  retry(): void {
    this.#stalled.clear();
    this.#runNext();
  }

  #runNext(): void {
    if (this.#running || !this.#model || this.#isClosed) return;
    const batch = this.all.find((each) => isOpen(each) && each.status !== "cancelling" && !this.#stalled.has(each.id));
    if (!batch) return;
    const stop = new AbortController();
    const ended = this.#run(batch, this.#model, stop.signal)
      .catch((error) => {
        if (stop.signal.aborted) return;
        // Nothing is lost: the answers so far stay, and a cancelled batch gives them.
        this.#stalled.add(batch.id);
        batch.errors = errorsOf("server_error", (error as Error).message.replaceAll(this.root, "."));
        this.settings.onLog?.(`${batch.id} waits: ${(error as Error).message}`);
      })
      .finally(() => {
        this.#running = undefined;
        this.#runNext();
      });
    this.#running = { batch, stop, ended };
  }

  async #run(batch: BatchRecord, model: Model, signal: AbortSignal): Promise<void> {
    const { modelName, maxTokens } = this.settings;
    const input = this.files.contentOf(batch.input_file_id);
    if (batch.status === "validating") {
      try {
        new JobFile(input)[Symbol.dispose]();
      } catch (error) {
        const message = (error as Error).message.replaceAll(input, batch.input_file_id);
        return await this.#end(batch, "failed", errorsOf("invalid_file", message));
      }
      await this.#inTurn(async () => batch.status === "validating" && this.#enter(batch, "in_progress"));
    }
    await this.makeFolder(`${batch.id}/${WORK}`);
    const { unfinished } = await runBatch({
      ...{ input, output: this.#resultsOf(batch), info: model.info, modelName, maxTokens, signal },
      openRunner: async (workload) => runnerFor(model, workload, this.settings),
      onProgress({ jobs, finished, failed }) {
        batch.request_counts = { total: jobs, completed: finished - failed, failed };
        batch.errors = null;
      },
    });
    if (unfinished > 0) throw new Error(`${unfinished} answers need the larger \`context\` that they began with.`);
    await this.#end(batch, "completed");
  }

  #end(batch: BatchRecord, status: Status, errors: object | null = null): Promise<void> {
    return this.#inTurn(async () => {
      if (!isOpen(batch)) return;
      await this.#enter(batch, status, {
        errors,
        ...(await publishResults(this.#resultsOf(batch), batch, this.files)),
      });
      await this.#removeWork(batch);
      this.settings.onLog?.(`${batch.id} ${status} ${JSON.stringify(batch.request_counts)}`);
    });
  }

  #enter(batch: BatchRecord, status: Status, more: object = {}): Promise<void> {
    return this.save(batch, { ...more, status, [`${status}_at`]: nowSeconds() });
  }

  #resultsOf({ id }: BatchRecord): string {
    return this.pathOf(id, `${WORK}/results.jsonl`);
  }

  #removeWork({ id }: BatchRecord): Promise<void> {
    return rm(this.pathOf(id, WORK), { recursive: true, force: true });
  }

  #inTurn<T>(change: () => Promise<T>): Promise<T> {
    const result = this.#changes.then(change);
    this.#changes = result.catch(() => {});
    return result;
  }

  async #stop(): Promise<void> {
    this.#running?.stop.abort();
    await this.#running?.ended;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    await this.#stop();
    await this.#changes;
  }
}

/** Leaves room for one request over HTTP. A job that is too large for the machine fails, as such a request does. */
function runnerFor(model: Model, workload: Workload, { onToken }: BatchSettings): JobRunner {
  const runner = localRunner(model, workload);
  return {
    ...runner,
    concurrency: Math.max(1, runner.concurrency - 1),
    run(job, options) {
      const count = (token: SavedToken): void => {
        options.onToken?.(token);
        onToken?.();
      };
      return runner.run(job, { ...options, onToken: count }).catch((error) => {
        if (!(error instanceof UnfinishedJobError)) throw error;
        return { status_code: 400, body: toApiError(error.cause).body };
      });
    },
  };
}
