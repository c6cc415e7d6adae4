// What is needed to go on with the jobs that are unfinished or were cut: the time that each was given, and its tokens.
// The first line names the format. Each other line is a CRC-32 in hexadecimal, a space, and [job id, entry] in JSON.
import { createHash } from "node:crypto";
import { closeSync, existsSync, fstatSync, fsyncSync, openSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { crc32 } from "node:zlib";
import { localTime } from "@k3-engine/tokenizer";
import { z } from "zod";
import { parsed } from "../answers/json.ts";
import { type SavedToken, savedTokenSchema } from "../answers/saved-token.ts";
import { draftOf, replaceFile, writing } from "./durable.ts";
import { chunksOf, linesOf } from "./lines.ts";

const FORMAT = "k3-batch-journal";
const VERSION = 2;
const MAX_LINE_BYTES = 2 ** 16;
/** A kill loses no token. A power cut loses those of this long. */
const SYNC_MS = 1000;
/** The file is rewritten once the lines of finished jobs outnumber the others by this many. */
const SLACK_LINES = 4096;

const headSchema = z.object({
  format: z.literal(FORMAT),
  version: z.int(),
  batch: z.hex().length(16).optional().catch(undefined),
  fingerprint: z.string().optional().catch(undefined),
  identity: z.string().optional().catch(undefined),
});
const startSchema = z.object({ now: z.string(), promptChecksum: z.int().optional() });
const entrySchema = z.tuple([z.string(), z.union([savedTokenSchema, startSchema])]);

export interface SavedJob {
  readonly now: string;
  /** Of the prompts that the tokens follow. Version 1 has none. */
  readonly promptChecksum?: number;
  readonly tokens: SavedToken[];
}

export class Journal implements Disposable {
  readonly path: string;
  readonly existed: boolean;
  /** Names the batch in a queue. It outlasts a new host name or folder, and is found again if the journal is deleted. */
  readonly batchId: string;
  /** Of the model that made the tokens. */
  fingerprint?: string;
  /** What version 1 has in its place, which also depends on the backend. */
  readonly formerIdentity?: string;
  jobs: Map<string, SavedJob> = new Map();
  #file?: number;
  #lines = 0;
  #deadLines = 0;
  #syncedMs = 0;
  /** After a failed write, a later line would leave a gap in some job's tokens. */
  #failure?: unknown;

  /** Only reads, up to the first damaged line: what follows it may lack a token. */
  constructor(output: string) {
    this.path = `${output}.k3-journal`;
    this.batchId = createHash("sha256").update(`${hostname()} ${output}`).digest("hex").slice(0, 16);
    this.existed = existsSync(this.path);
    if (!this.existed) return;
    const file = openSync(this.path, "r");
    try {
      const lines = linesOf(chunksOf(file), MAX_LINE_BYTES);
      const head = headSchema.safeParse(parsed(lines.next().value?.text)).data;
      if (!head) return;
      if (head.version > VERSION) {
        throw new Error(`Expected version ${VERSION} of ${this.path}, found version ${head.version}. Update k3.`);
      }
      this.batchId = head.batch ?? this.batchId;
      this.fingerprint = head.fingerprint;
      this.formerIdentity = head.identity;
      // Without either, nothing says whose tokens these are.
      if (!head.fingerprint && !head.identity) return;
      // Version 1 records no time. Its last token was made at about this one.
      const now = localTime(fstatSync(file).mtime);
      for (const { text = "" } of lines) {
        const json = text.slice(9);
        const [id, entry] = (text === sealed(json) && entrySchema.safeParse(parsed(json)).data) || [];
        if (!id || !entry) break;
        if ("now" in entry) this.jobs.set(id, { ...entry, tokens: [] });
        else if (!this.jobs.get(id)?.tokens.push(entry)) this.jobs.set(id, { now, tokens: [entry] });
      }
    } finally {
      closeSync(file);
    }
  }

  /** Call before the output's first line, which a crash may leave too short to be recognised without a journal. */
  create(): void {
    if (!this.existed) this.#write(() => this.#rewrite());
  }

  /** Replaces all that the journal holds. */
  start(fingerprint: string, jobs: Map<string, SavedJob>): void {
    this.fingerprint = fingerprint;
    this.jobs = jobs;
    this.#write(() => this.#rewrite());
  }

  add(id: string, token: SavedToken): void {
    this.#write(() => {
      const file = this.#file as number;
      writeFileSync(file, `${sealed(JSON.stringify([id, token]))}\n`);
      this.jobs.get(id)?.tokens.push(token);
      this.#lines++;
      if (performance.now() - this.#syncedMs < SYNC_MS) return;
      fsyncSync(file);
      this.#syncedMs = performance.now();
    });
  }

  /** Call once the job's outcome is on disk. */
  finish(id: string): void {
    this.#deadLines += 1 + (this.jobs.get(id)?.tokens.length ?? 0);
    this.jobs.delete(id);
    if (2 * this.#deadLines > this.#lines + SLACK_LINES) this.#write(() => this.#rewrite());
  }

  /** Leaves the file only if some job may still go on, and then with nothing of the others. */
  end(): void {
    if (this.jobs.size === 0) for (const path of [draftOf(this.path), this.path]) rmSync(path, { force: true });
    else if (this.#file !== undefined) this.#write(() => this.#rewrite());
  }

  #write(write: () => void): void {
    if (this.#failure) throw this.#failure;
    try {
      writing(this.path, write);
    } catch (error) {
      this.#failure = error;
      throw error;
    }
  }

  #rewrite(): void {
    const head = { format: FORMAT, version: VERSION, batch: this.batchId, fingerprint: this.fingerprint };
    const lines = [...this.jobs].flatMap(([id, { tokens, ...start }]) =>
      [start, ...tokens].map((entry) => sealed(JSON.stringify([id, entry]))),
    );
    const file = replaceFile(this.path, 0o600, [JSON.stringify(head), ...lines]);
    this[Symbol.dispose]();
    this.#file = file;
    this.#lines = lines.length;
    this.#deadLines = 0;
  }

  [Symbol.dispose](): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}

function sealed(json: string): string {
  return `${crc32(json).toString(16).padStart(8, "0")} ${json}`;
}
