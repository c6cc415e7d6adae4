// Batches and workers in the test's own process, on a real Redis. The model is a stand-in that counts.
import { identifyModel, inspectModel, type Model, type ModelInfo } from "@k3-engine/moe-runtime";
import type { Job, JobRunner, Outcome } from "@k3-engine/server";
import { createJob, runJob } from "@k3-engine/server/internal";
import { vi } from "vitest";
import { demo, standIn } from "../../server/src/models.test-support.ts";
import { openQueue } from "./index.ts";
import type { QueueOptions, WorkOptions } from "./options.ts";
import { queueNameOf, specOf } from "./spec.ts";
import { work } from "./worker.ts";

export const info: ModelInfo = await inspectModel(demo);
export const TOKENS = 8;
export const BATCH = "0123456789abcdef";
/** The start of BullMQ's keys. */
export const QUEUE: string = `k3:${queueNameOf(await specOf(info, {}))}`;

export function jobs(count: number): Job[] {
  return Array.from({ length: count }, (_, at) => {
    const body = { prompt: `Secret ledger ${at}`, max_tokens: TOKENS };
    return createJob({ customId: `job ${at}`, url: "/v1/completions", body });
  });
}

export function until(condition: () => unknown): Promise<unknown> {
  return vi.waitUntil(condition, { timeout: 60_000, interval: 20 });
}

/** Each token follows from the seed and the position. Generations halt before token `haltAt`, until that is raised. */
export class Counter {
  haltAt = Number.POSITIVE_INFINITY;
  halted = 0;
  generated = 0;
  room = 16;
  identity = "counter";
  /** Called before each token, and may throw. */
  onToken = (_prompt: string, _position: number): void => {};
  fault?: Error;

  model(modelInfo = info, fingerprint = ""): Model {
    const { generate } = standIn(modelInfo, async ({ prompt, position, seed = 0, signal }) => {
      if (this.fault) throw this.fault;
      this.onToken(info.tokenizer.decode(prompt), position);
      if (position >= this.haltAt) {
        this.halted++;
        await until(() => position < this.haltAt || signal.aborted);
        this.halted--;
      }
      signal.throwIfAborted();
      this.generated++;
      return info.tokenizer.encode(String.fromCharCode(97 + ((seed + prompt.length + position) % 26)))[0];
    });
    const parts = { info: modelInfo, identity: this.identity, fingerprint, generate, roomFor: () => this.room };
    return { ...parts, [Symbol.asyncDispose]: async () => {} } satisfies Partial<Model> as unknown as Model;
  }
}

export function textOf({ body }: Outcome): string {
  return (body as { choices: { text: string }[] }).choices[0].text;
}

export async function expectedTexts(all: Job[]): Promise<string[]> {
  return (await Promise.all(all.map((job) => runJob(new Counter().model(), job, {})))).map(textOf);
}

export interface TestWorker extends AsyncDisposable {
  readonly counter: Counter;
  readonly warnings: string[];
  readonly ended: Promise<unknown>;
}

export async function startWorker(
  url: string,
  traits: Partial<Counter> = {},
  { modelInfo = info, ...options }: Partial<WorkOptions> & { modelInfo?: ModelInfo } = {},
): Promise<TestWorker> {
  const counter = Object.assign(new Counter(), traits);
  const stop = new AbortController();
  const [notes, warnings]: string[][] = [[], []];
  const settings: WorkOptions = {
    load: async () => counter.model(modelInfo, (await identifyModel(modelInfo, options)).fingerprint),
    signal: stop.signal,
    onLog: (message) => notes.push(message),
    onWarning: (message) => warnings.push(message),
    ...options,
  };
  const ended = work(url, modelInfo, settings).catch((error) => error);
  await Promise.race([until(() => notes.length > 0), ended]);
  const dispose = async (): Promise<void> => {
    stop.abort();
    await ended;
  };
  return { counter, warnings, ended, [Symbol.asyncDispose]: dispose };
}

export interface TestBatch extends AsyncDisposable {
  readonly runner: JobRunner;
  readonly warnings: string[];
  /** Runs the jobs, and forgets each once it is answered. */
  texts(all: Job[]): Promise<string[]>;
}

export async function startBatch(
  url: string,
  options: Partial<QueueOptions> = {},
  modelInfo = info,
  batchId = BATCH,
): Promise<TestBatch> {
  const warnings: string[] = [];
  const runner = await openQueue(url, modelInfo, { onWarning: (m) => warnings.push(m), ...options });
  async function text(job: Job): Promise<string> {
    const outcome = await runner.run(job, {});
    await runner.forget?.(job);
    return textOf(outcome);
  }
  const dispose = async (): Promise<void> => await runner[Symbol.asyncDispose]();
  function texts(all: Job[]): Promise<string[]> {
    runner.begin?.(batchId, new Set(all.map(({ id }) => id)));
    return Promise.all(all.map(text));
  }
  return { runner, warnings, texts, [Symbol.asyncDispose]: dispose };
}
