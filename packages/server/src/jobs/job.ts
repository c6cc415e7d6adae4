// A job is one line of a batch.
import { digestOf } from "@k3-engine/expert-store/internal";
import { isRecord } from "../answers/json.ts";

/** One line of a batch. It is plain JSON, which holds all that decides the answer beside the model. */
export interface Job {
  /** 24 hexadecimal digits, hashed from `customId`, `url` and `body`. */
  readonly id: string;
  readonly customId: string;
  readonly url: "/v1/chat/completions" | "/v1/completions" | "/v1/responses" | "/v1/messages";
  /** The request, as the server takes it. */
  readonly body: unknown;
  /** For a body that sets no limit. */
  readonly maxTokens?: number;
  /** The time that a chat template sees, as `localTime` gives it. */
  readonly now?: string;
}

/** The id seeds the answer, so it leaves `maxTokens` out: under a higher limit a cut answer begins the same. */
export function createJob(fields: Omit<Job, "id">): Job {
  return { ...fields, id: formerIdOf(fields, undefined) };
}

/** Version 1 of the journal and the queue hashed the batch's limit into the ids of the jobs that took it. */
export function formerIdOf({ customId, url, body }: Omit<Job, "id">, maxTokens: number | undefined): string {
  const facts = [customId, url, essenceOf(body), hasOwnLimit(body) ? undefined : maxTokens];
  return digestOf(facts, 24);
}

export function hasOwnLimit(body: unknown): boolean {
  return isRecord(body) && (body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens) != null;
}

/** Stored ids depend on this list, so only a field that requests could not have before may join it. */
const OUTSIDE_ID = new Set([
  "cache_salt",
  "metadata",
  "model",
  "prediction",
  "prompt_cache_key",
  "prompt_cache_options",
  "prompt_cache_retention",
  "safety_identifier",
  "service_tier",
  "store",
  "stream",
  "stream_options",
  "user",
]);

/** Leaves out what must not change the answer, such as the model's name or the order of keys. */
function essenceOf(body: unknown): unknown {
  if (!isRecord(body)) return body;
  const fields = Object.entries(body).filter(([name, value]) => value !== null && !OUTSIDE_ID.has(name));
  return sorted(Object.fromEntries(fields));
}

/** These may be spelt out in the prompt, with their keys in the order given. */
const VERBATIM = ["tools", "response_format", "arguments", "schema"];

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isRecord(value)) return value;
  if (value.type === "tool_use") return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, VERBATIM.includes(key) ? value[key] : sorted(value[key])]));
}
