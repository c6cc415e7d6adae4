// The draws of the jobs under way, so that an answer goes on from its last token after a crash.
// The first line names the format. Each other line is a CRC-32 in hexadecimal, a space, and [job id, draw] in JSON.
import { closeSync, existsSync, fsyncSync, openSync, rmSync, writeFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import { z } from "zod";
import { type Draw, drawSchema } from "../openai/draw.ts";
import { parsed } from "../openai/json.ts";
import { draftOf, replaceFile, writing } from "./durable.ts";
import { linesOf } from "./lines.ts";

const FORMAT = "k3-batch-journal";
const VERSION = 1;
const MAX_LINE_BYTES = 2 ** 16;
/** A kill loses no draw. A power cut loses those of this long. */
const SYNC_MS = 1000;
/** The file is rewritten once the draws of finished jobs outnumber the others by this many. */
const SLACK_DRAWS = 4096;

const headSchema = z.object({ format: z.literal(FORMAT), version: z.int(), identity: z.unknown() });
const entrySchema = z.tuple([z.string(), drawSchema]);

export class Journal implements Disposable {
  readonly path: string;
  readonly existed: boolean;
  readonly #draws = new Map<string, Draw[]>();
  #identity: unknown;
  #file?: number;
  #lines = 0;
  #deadLines = 0;
  #syncedMs = 0;
  /** After a failed write, a later line would leave a gap in some job's draws. */
  #failure?: unknown;

  /** Only reads, up to the first damaged line: what follows it may lack a draw. */
  constructor(output: string) {
    this.path = `${output}.k3-journal`;
    this.existed = existsSync(this.path);
    if (!this.existed) return;
    const file = openSync(this.path, "r");
    try {
      const lines = linesOf(file, MAX_LINE_BYTES);
      const head = headSchema.safeParse(parsed(lines.next().value?.text)).data;
      if (!head) return;
      if (head.version > VERSION) {
        throw new Error(`Expected version ${VERSION} of ${this.path}, found version ${head.version}. Update k3.`);
      }
      this.#identity = head.identity;
      for (const { text = "" } of lines) {
        const json = text.slice(9);
        const entry = text === sealed(json) ? entrySchema.safeParse(parsed(json)).data : undefined;
        if (!entry) break;
        this.#remember(...entry);
      }
    } finally {
      closeSync(file);
    }
  }

  /** Call before the output's first line, which a crash may leave too short to be recognised without a journal. */
  create(): void {
    if (!this.existed) this.#write(() => this.#rewrite());
  }

  /** Keeps the draws that `identity` made for jobs still to do. Returns how many jobs lose those of another. */
  start(identity: string, toDo: ReadonlySet<string>): number {
    for (const id of this.#draws.keys()) if (!toDo.has(id)) this.#draws.delete(id);
    const lost = identity === this.#identity ? 0 : this.#draws.size;
    if (lost > 0) this.#draws.clear();
    this.#identity = identity;
    this.#write(() => this.#rewrite());
    return lost;
  }

  drawsOf(id: string): Draw[] {
    return [...(this.#draws.get(id) ?? [])];
  }

  add(id: string, draw: Draw): void {
    this.#write(() => {
      const file = this.#file as number;
      writeFileSync(file, `${sealed(JSON.stringify([id, draw]))}\n`);
      this.#remember(id, draw);
      this.#lines++;
      if (performance.now() - this.#syncedMs < SYNC_MS) return;
      fsyncSync(file);
      this.#syncedMs = performance.now();
    });
  }

  /** Call once the job's outcome is on disk. */
  finish(id: string): void {
    this.#deadLines += this.#draws.get(id)?.length ?? 0;
    this.#draws.delete(id);
    if (2 * this.#deadLines > this.#lines + SLACK_DRAWS) this.#write(() => this.#rewrite());
  }

  remove(): void {
    for (const path of [draftOf(this.path), this.path]) if (existsSync(path)) rmSync(path);
  }

  #remember(id: string, draw: Draw): void {
    if (!this.#draws.get(id)?.push(draw)) this.#draws.set(id, [draw]);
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
    const head = JSON.stringify({ format: FORMAT, version: VERSION, identity: this.#identity });
    const lines = [...this.#draws].flatMap(([id, draws]) => draws.map((draw) => sealed(JSON.stringify([id, draw]))));
    const file = replaceFile(this.path, 0o600, [[head, ...lines].join("\n")]);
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
