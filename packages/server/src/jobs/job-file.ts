// A batch's input: one request a line, in OpenAI's format. It is read several times and never held whole.
import { createHash } from "node:crypto";
import { closeSync, openSync, type Stats, statSync } from "node:fs";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { quote } from "@k3-engine/expert-store/internal";
import { ApiError, toApiError } from "../answers/errors.ts";
import { isRecord, parseJson } from "../answers/json.ts";
import { ENDPOINTS, type Endpoint } from "../endpoints.ts";
import { createJob, type Job } from "./job.ts";
import { chunksOf, type Line, linesOf } from "./lines.ts";
import { readNamedFiles } from "./named-files.ts";

export const MAX_LINE_BYTES: number = 16 * 2 ** 20;
export const MAX_JOBS = 1_000_000;
const MAX_CUSTOM_ID_LENGTH = 1024;
const FIELDS = ["custom_id", "method", "url", "body", "metadata"];

/** A job, or why the line is none. */
export type Entry =
  { readonly job: Job; readonly fileBytes: number } | { readonly customId: string | null; readonly fault: ApiError };

export class JobFile implements Disposable {
  readonly stats: Stats;
  readonly #file: number;
  readonly #digest: string;

  constructor(
    readonly path: string,
    readonly maxTokens?: number,
    private readonly namedFiles = false,
  ) {
    const refuse = (found: string, remedy: string): Error =>
      new Error(`Expected a file of jobs at ${path}, found ${found}. ${remedy}`);
    try {
      this.stats = statSync(path);
      // Opening a pipe would wait for its writer.
      this.#file = this.stats.isFile() ? openSync(path, "r") : -1;
    } catch (cause) {
      const { code } = cause as NodeJS.ErrnoException;
      throw refuse(code === "ENOENT" ? "no such file" : `nothing that can be read (${code})`, "Check the path.");
    }
    if (this.stats.isDirectory()) throw refuse("a folder", "Check the path.");
    if (!this.stats.isFile()) throw refuse("a pipe or a device", "Save the jobs in a file, which a rerun can read.");
    try {
      const first: Line | undefined = this.lines().next().value;
      if (!first) throw refuse("an empty file", "Put one JSON object on each line.");
      if (first.bytes?.includes(0)) {
        const found = "zero bytes, as in a compressed file, UTF-32, or UTF-16 without a byte order mark";
        throw refuse(found, "Save it as UTF-8 text, with one JSON object on each line.");
      }
      if (first.text === "[") throw refuse("a JSON array", "Put one object on each line, as `jq -c '.[]'` does.");
      this.#digest = this.#currentDigest();
    } catch (error) {
      closeSync(this.#file);
      throw error;
    }
  }

  lines(): Generator<Line> {
    return linesOf(this.#asUtf8(), MAX_LINE_BYTES);
  }

  *#asUtf8(): Generator<Buffer> {
    const [head = Buffer.alloc(0)] = chunksOf(this.#file);
    const decoder = new TextDecoder(getBOMEncoding(head) ?? "utf-8", { fatal: true });
    if (decoder.encoding === "utf-8") return yield* chunksOf(this.#file);
    try {
      for (const chunk of chunksOf(this.#file)) yield Buffer.from(decoder.decode(chunk, { stream: true }));
      decoder.decode();
    } catch (cause) {
      if (!(cause instanceof TypeError)) throw cause;
      throw new Error(`Expected UTF-16 text in ${this.path}, found other bytes. Save it again, as UTF-8.`, { cause });
    }
  }

  entryOf({ bytes, text }: Line): Entry {
    let customId: string | null = null;
    try {
      if (!bytes) throw fault("line_too_long", `at most ${MAX_LINE_BYTES} bytes`, "more", "Split the job.");
      if (text === undefined) throw fault("invalid_encoding", "UTF-8 text", "other bytes", "Save the file as UTF-8.");
      const value = parseJson(text);
      if (!isRecord(value)) throw fault("invalid_job", "a JSON object", "another value", "Put one job on each line.");
      if (typeof value.custom_id !== "string" || value.custom_id === "") {
        throw fault("invalid_job", "a string as `custom_id`", quote(value.custom_id), "Give each job its own.");
      }
      if (value.custom_id.length > MAX_CUSTOM_ID_LENGTH) {
        const expected = `at most ${MAX_CUSTOM_ID_LENGTH} characters in \`custom_id\``;
        throw fault("invalid_job", expected, `${value.custom_id.length}`, "Shorten it.");
      }
      customId = value.custom_id;
      const request = requestOf(value);
      const fileBytes = this.namedFiles ? readNamedFiles(request.body, this.path) : 0;
      return { job: createJob({ customId, ...request, maxTokens: this.maxTokens }), fileBytes };
    } catch (error) {
      if (toApiError(error).status < 500) return { customId, fault: toApiError(error) };
      throw error;
    }
  }

  /** An editor replaces the file, so it is opened afresh. One that was moved away has been read as it was. */
  expectUnchanged(): void {
    if (!statSync(this.path, { throwIfNoEntry: false })) return;
    using now = new JobFile(this.path);
    if (now.#digest !== this.#digest) throw this.changed();
  }

  changed(what: string = this.path): Error {
    return new Error(`${what} changed during the run. Run the same command again to go on with it as it is now.`);
  }

  #currentDigest(): string {
    const hash = createHash("sha256");
    let jobs = 0;
    for (const { text } of this.lines()) {
      if (++jobs > MAX_JOBS)
        throw new Error(`Expected at most ${MAX_JOBS} jobs in ${this.path}, found more. Split it.`);
      hash.update(`${text}\n`);
    }
    return hash.digest("hex");
  }

  [Symbol.dispose](): void {
    closeSync(this.#file);
  }
}

function requestOf(value: Record<string, unknown>): { url: Endpoint; body: Record<string, unknown> } {
  const { method = "POST", url, body } = value;
  if (method !== "POST" && method !== "post")
    throw fault("invalid_job", '"POST" as `method`', quote(method), "Change it.");
  if (!ENDPOINTS.includes(url as Endpoint)) {
    throw fault("invalid_url", `one of ${ENDPOINTS.join(", ")} as \`url\``, quote(url), "Use one of them.");
  }
  if (!isRecord(body)) throw fault("invalid_job", "an object as `body`", quote(body), "Put the request there.");
  // Such as a `max_tokens` that slipped out of the body, and would otherwise be dropped.
  const stray = Object.keys(value).find((field) => !FIELDS.includes(field));
  if (stray === undefined) return { url: url as Endpoint, body };
  throw fault("invalid_job", `only ${FIELDS.join(", ")}`, quote(stray), "Move it into `body` or `metadata`.");
}

export function fault(code: string, expected: string, found: string, remedy: string): ApiError {
  return new ApiError(400, `Expected ${expected}, found ${found}. ${remedy}`, { code });
}
