// A batch's output, in OpenAI's format. It is also the only record of which jobs are done: each line's id is hashed
// from its job, so it shows to which input the file belongs.
import {
  closeSync,
  fstatSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { z } from "zod";
import type { ErrorBody } from "../answers/errors.ts";
import { parsed } from "../answers/json.ts";
import { type Cut, cutOf } from "./cut.ts";
import { draftOf, replaceFile, syncFolderOf, writing } from "./durable.ts";
import { chunksOf, type Line, linesOf } from "./lines.ts";
import type { Outcome } from "./runner.ts";

/** Just under the longest string that Node can make, and so the longest result that it can have written. */
const MAX_LINE_BYTES = 2 ** 29 - 24;
const ID_PREFIX = "batch_req_";
const RECORD_START = `{"id":"${ID_PREFIX}`;

/** Lines under a job's own id with these errors come from a k3 that took a machine's limits for the job's fault. */
const MACHINE_LIMITS = ["insufficient_memory", "context_length_exceeded"];

const recordSchema = z.object({
  id: z.string().regex(/^batch_req_[0-9a-f]{24}$/),
  custom_id: z.string().nullable(),
  response: z.object({
    status_code: z.int(),
    body: z.looseObject({
      model: z.string().optional(),
      system_fingerprint: z.string().optional(),
      usage: z
        .object({ completion_tokens: z.int().optional(), output_tokens: z.int().optional() })
        .optional()
        .catch(undefined),
      error: z.object({ code: z.string().nullish() }).nullish(),
    }),
  }),
});

export interface Result {
  /** The job's, or a hash of a line that is no job. */
  readonly id: string;
  readonly customId: string | null;
  readonly line: number;
  readonly outcome: Outcome;
}

/** What is kept in memory of a line of the output. */
export interface Written {
  readonly customId: string | null;
  readonly line: number;
  readonly succeeded: boolean;
  readonly isMachineLimit: boolean;
  readonly cut?: Cut;
  readonly replyTokens?: number;
  readonly modelName?: string;
  /** Absent in the answers of a k3 that recorded none. */
  readonly fingerprint?: string;
}

export class Output implements Disposable {
  /** What the file held at the start, by id. */
  readonly written: Map<string, Written> = new Map();
  /** Of a last line that a crash left unfinished: as much of its id as is there. */
  tornId?: string;
  #torn?: Line;
  #file: number;
  #size: number;
  #lacksNewline = false;

  /** Only reads. The caller holds the lock. */
  constructor(readonly path: string) {
    this.#file = openSync(path, "r");
    this.#size = fstatSync(this.#file).size;
    try {
      for (const line of this.#lines()) this.#read(line);
    } catch (error) {
      closeSync(this.#file);
      throw error;
    }
  }

  #lines(): Generator<Line> {
    return linesOf(chunksOf(this.#file), MAX_LINE_BYTES);
  }

  #read(line: Line): void {
    // Each line is synced before the next, so only the last can be torn. An editor may since have given it a newline.
    if (this.#torn) throw this.foreign(`something else on line ${this.#torn.number}`);
    const record = recordSchema.safeParse(parsed(line.text)).data;
    if (record) {
      const id = record.id.slice(ID_PREFIX.length);
      if (this.written.has(id)) throw this.foreign(`the same result twice (line ${line.number})`);
      const { status_code, body } = record.response;
      this.written.set(id, {
        customId: record.custom_id,
        line: line.number,
        succeeded: status_code === 200,
        isMachineLimit: MACHINE_LIMITS.includes(body.error?.code ?? ""),
        cut: cutOf(body),
        replyTokens: body.usage?.completion_tokens ?? body.usage?.output_tokens,
        modelName: body.model,
        fingerprint: body.system_fingerprint,
      });
      return;
    }
    // A kill cuts a line short, so that it is no JSON, and a power cut can leave zeros in it.
    const [start] = (line.text ?? line.bytes?.toString() ?? "?").slice(0, RECORD_START.length + 24).split("\0");
    if (parsed(line.text) !== undefined || !RECORD_START.startsWith(start.slice(0, RECORD_START.length))) {
      throw this.foreign(`something else on line ${line.number}`);
    }
    this.#torn = line;
    this.tornId = start.slice(RECORD_START.length);
  }

  foreign(found: string, remedy = "Name another output, or move this one away."): Error {
    return new Error(`Expected ${this.path} to hold results of this input, found ${found}. It is unchanged. ${remedy}`);
  }

  /** Makes the file ready for `append`, without its torn line and those of `dropped`. `newIds` is by line too. */
  repair(dropped: ReadonlySet<number>, newIds: ReadonlyMap<number, string>): void {
    writing(this.path, () => {
      const reading = this.#file;
      this.#expectUnchanged();
      if (dropped.size > 0 || newIds.size > 0) {
        this.#file = replaceFile(this.path, fstatSync(reading).mode & 0o777, this.#linesBut(dropped, newIds));
      } else {
        rmSync(draftOf(this.path), { force: true });
        this.#file = openSync(this.path, "a");
        if (this.#torn) ftruncateSync(this.#file, this.#torn.offset);
        const last = Buffer.from("\n");
        const { size } = fstatSync(this.#file);
        if (size > 0) readSync(reading, last, 0, 1, size - 1);
        this.#lacksNewline = last.toString() !== "\n";
        fsyncSync(this.#file);
        syncFolderOf(this.path);
      }
      closeSync(reading);
      this.#size = fstatSync(this.#file).size;
    });
  }

  *#linesBut(dropped: ReadonlySet<number>, newIds: ReadonlyMap<number, string>): Generator<string> {
    for (const { number, text = "" } of this.#lines()) {
      if (dropped.has(number) || number === this.#torn?.number) continue;
      yield newIds.has(number) ? JSON.stringify({ ...JSON.parse(text), id: ID_PREFIX + newIds.get(number) }) : text;
    }
  }

  /** Returns once the line is on disk. */
  append(result: Result): void {
    const bytes = Buffer.from(`${this.#lacksNewline ? "\n" : ""}${JSON.stringify(recordOf(result))}\n`);
    writing(this.path, () => {
      this.#expectUnchanged();
      try {
        writeFileSync(this.#file, bytes);
        fsyncSync(this.#file);
      } catch (error) {
        // Whoever reads the output after a full disk should find whole lines.
        ftruncateSync(this.#file, this.#size);
        throw error;
      }
    });
    this.#size += bytes.length;
    this.#lacksNewline = false;
  }

  /** Answers that went to a deleted file would be lost without a word. */
  #expectUnchanged(): void {
    const named = statSync(this.path, { throwIfNoEntry: false });
    if (named?.ino === fstatSync(this.#file).ino && named.size === this.#size) return;
    throw new Error(`Another program changed or removed ${this.path} during the run. Run the same command to go on.`);
  }

  [Symbol.dispose](): void {
    closeSync(this.#file);
  }
}

/** A failure shows in `response` and in `error`, since scripts look at one or the other. */
function recordOf({ id, customId, line, outcome: { status_code, body } }: Result): object {
  const { error } = body as Partial<ErrorBody>;
  return {
    id: ID_PREFIX + id,
    custom_id: customId,
    response: { status_code, request_id: `req_${id}`, body },
    error: error
      ? { code: error.code ?? "invalid_request", message: `Line ${line}: ${error.message}`, param: error.param, line }
      : null,
  };
}
