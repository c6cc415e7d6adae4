// A job is one line of a batch.
import { createHash } from "node:crypto";
import { isRecord } from "../openai/json.ts";
import { WITHOUT_EFFECT } from "../openai/parameters.ts";

/** One line of a batch. It is plain JSON, which holds all that decides the answer beside the model. */
export interface Job {
  /** 24 hexadecimal digits, hashed from the other fields. */
  readonly id: string;
  readonly customId: string;
  readonly url: "/v1/chat/completions" | "/v1/completions";
  /** The request, as the server takes it. */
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
