// A job is one line of a batch. A runner answers jobs, on this machine or on others.
import { createHash } from "node:crypto";
import type { Model } from "@k3-engine/moe-runtime";
import { answer } from "../openai/answer.ts";
import type { Draw } from "../openai/draw.ts";
import { toApiError } from "../openai/errors.ts";
import { isRecord, WITHOUT_EFFECT } from "../openai/parameters.ts";
import { type Endpoint, prepare } from "../openai/task.ts";

/** Plain JSON, which holds all that decides the answer beside the model. */
export interface Job {
  /** 24 hexadecimal digits, hashed from the other fields. */
  readonly id: string;
  readonly customId: string;
  readonly url: Endpoint;
  readonly body: unknown;
  /** For a body that sets no limit. */
  readonly maxTokens?: number;
}

export function createJob(fields: Omit<Job, "id">): Job {
  const { customId, url, body, maxTokens } = fields;
  const hash = createHash("sha256").update(JSON.stringify([customId, url, essenceOf(body), maxTokens]));
  return { id: hash.digest("hex").slice(0, 24), customId, url, body, maxTokens };
}

/** The id seeds the answer, so it leaves out what must not change that, such as the model's name or the order of keys. */
function essenceOf(body: unknown): unknown {
  if (!isRecord(body)) return body;
  const matters = ([name, value]: [string, unknown]): boolean =>
    value !== null && !WITHOUT_EFFECT.has(name) && name !== "stream" && name !== "stream_options";
  return sorted(Object.fromEntries(Object.entries(body).filter(matters)));
}

/** These may be spelt out in the prompt, with their keys in the order given. */
const VERBATIM = ["tools", "response_format", "arguments"];

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isRecord(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, VERBATIM.includes(key) ? value[key] : sorted(value[key])]));
}

/** An HTTP response, as a batch's output holds it. */
export interface Outcome {
  readonly status_code: number;
  readonly body: object;
}

export interface Attempt {
  /** The draws of earlier attempts at this job, on the same model. */
  readonly earlier?: readonly Draw[];
  onDraw?(draw: Draw): void;
  onPromptProgress?(share: number): void;
  readonly signal?: AbortSignal;
}

export interface JobRunner extends AsyncDisposable {
  /** Draws are handed back only to a runner with the identity of the one that made them. */
  readonly identity: string;
  /** The most jobs to have under way at once. */
  readonly concurrency: number;
  /** A job that the model refuses is an outcome. A failure of the machine rejects, and the job is still to do. */
  run(job: Job, attempt: Attempt): Promise<Outcome>;
  /** Called once the job's outcome is safe on disk. */
  forget?(job: Job): Promise<void>;
}

/** A job without a seed takes one from its id, so every attempt on every machine gives the same answer. */
export async function runJob(model: Model, modelName: string, job: Job, attempt: Attempt): Promise<Outcome> {
  try {
    const task = prepare(model.info, job.url, job.body, job.maxTokens);
    const seed = Number.parseInt(job.id.slice(0, 12), 16);
    return { status_code: 200, body: await answer(model, task, { ...attempt, id: job.id, modelName, seed }) };
  } catch (error) {
    const { status, body } = toApiError(error);
    if (status >= 500) throw error;
    return { status_code: status, body };
  }
}

/** What is left to do of a batch, in tokens. */
export interface Workload {
  /** Of all prompts together. */
  readonly promptTokens: number;
  /** Of a prompt and its reply: the longest, and the mean. */
  readonly longestTokens: number;
  readonly meanTokens: number;
}

/** Answers on this machine. The model stays the caller's to dispose of. */
export function localRunner(model: Model, modelName: string, { meanTokens }: Workload): JobRunner {
  return {
    identity: model.identity,
    concurrency: Math.max(1, model.roomFor(meanTokens)),
    run: (job, attempt) => runJob(model, modelName, job, attempt),
    [Symbol.asyncDispose]: async () => {},
  };
}
