// OpenAI's files: the jobs that clients upload, and the results of their batches.
import { createWriteStream } from "node:fs";
import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { Busboy, type BusboyHeaders } from "@fastify/busboy";
import { quote, StoredFile } from "@k3-engine/expert-store/internal";
import { sum } from "@k3-engine/moe-runtime/internal";
import { z } from "zod";
import { ApiError } from "../answers/errors.ts";
import { fields, oneOf, readFields } from "../answers/fields.ts";
import { newId, nowSeconds, numberInText, Records } from "./records.ts";

/** The first is OpenAI's limit for a batch. Results count towards the others, and are never refused. */
export const LIMITS = { fileBytes: 200 * 2 ** 20, totalBytes: 10 * 2 ** 30, files: 10_000 };
export const EXPIRY_SECONDS = [3600, 2_592_000] as const;
export const FILE_PREFIX = "file-";
const MAX_NAME_LENGTH = 255;

export interface FileRecord {
  readonly id: string;
  readonly bytes: number;
  readonly created_at: number;
  readonly expires_at?: number;
  readonly filename: string;
  readonly purpose: string;
}

const record = z.object({
  ...{ id: z.string(), bytes: z.int(), created_at: z.int(), expires_at: z.int().optional() },
  ...{ filename: z.string(), purpose: z.string() },
});

const form = fields({
  purpose: oneOf("batch"),
  "expires_after[anchor]": oneOf("created_at").optional(),
  "expires_after[seconds]": numberInText(...EXPIRY_SECONDS).optional(),
});

export const showFile = (file: FileRecord): object => ({ ...file, object: "file", status: "processed" });

export class Files extends Records<FileRecord> {
  /** The uploads under way, which count towards the limits. */
  readonly #arriving = new Set<{ bytes: number }>();

  constructor(folder: string) {
    super(folder, FILE_PREFIX, new StoredFile("upload.json", record, "Delete its folder, and upload the file again."));
  }

  contentOf(id: string): string {
    return this.pathOf(id, "content");
  }

  async receive(request: IncomingMessage): Promise<FileRecord> {
    const [id, size] = [newId(FILE_PREFIX), { bytes: 0 }];
    this.#arriving.add(size);
    try {
      this.expectRoom();
      await this.makeFolder(id);
      const { filename, given } = await readForm(request, (content) => this.write(id, this.#counted(content, size)));
      const { purpose, "expires_after[seconds]": seconds } = readFields(form, given);
      return await this.add({ id, bytes: size.bytes, filename, purpose }, seconds);
    } catch (error) {
      await this.remove(id);
      throw error;
    } finally {
      this.#arriving.delete(size);
    }
  }

  write(id: string, content: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> {
    return pipeline(content, createWriteStream(this.contentOf(id), { mode: 0o600, flush: true }));
  }

  /** Call once its content is written. */
  async add(file: Omit<FileRecord, "created_at">, expirySeconds?: number): Promise<FileRecord> {
    const created_at = nowSeconds();
    await this.save({ ...file, created_at, expires_at: expirySeconds && created_at + expirySeconds });
    return this.get(file.id);
  }

  expectRoom(): void {
    this.#expectRoomBeside(this.all);
  }

  #expectRoomBeside(files: readonly FileRecord[], bytes = sum(files.map((file) => file.bytes))): void {
    const arriving = sum(Array.from(this.#arriving, (size) => size.bytes));
    if (files.length + this.#arriving.size <= LIMITS.files && bytes + arriving <= LIMITS.totalBytes) return;
    const expected = `at most ${LIMITS.files} files of ${LIMITS.totalBytes} bytes in all`;
    throw new ApiError(413, `Expected ${expected}, found more. Delete some.`, { code: "storage_full" });
  }

  async *#counted(content: Readable, size: { bytes: number }): AsyncGenerator<Buffer> {
    const files = this.all;
    const bytes = sum(files.map((file) => file.bytes));
    for await (const chunk of content) {
      size.bytes += chunk.length;
      if (size.bytes > LIMITS.fileBytes) {
        const message = `Expected a file of at most ${LIMITS.fileBytes} bytes, found more. Split it.`;
        throw new ApiError(413, message, { code: "request_too_large" });
      }
      this.#expectRoomBeside(files, bytes);
      yield chunk;
    }
    this.expectRoom();
  }
}

/** Settles once `save` has, so that nothing is written afterwards. */
async function readForm(
  request: IncomingMessage,
  save: (content: Readable) => Promise<void>,
): Promise<{ filename: string; given: object }> {
  const invalid = (found: string): ApiError =>
    new ApiError(400, `Expected a multipart form with one \`file\` and a \`purpose\`, found ${found}. Send those.`);
  if (!/^multipart\/form-data;.*boundary=/i.test(request.headers["content-type"] ?? "")) throw invalid("another body");
  const given = new Map<string, string>();
  let file: { filename: string; content: Readable; saved: Promise<void> } | undefined;
  try {
    await new Promise((resolve, reject) => {
      const refuse = (found: string) => () => reject(invalid(found));
      const limits = { fields: 8, fieldSize: 100, files: 1 };
      const parser = new Busboy({ headers: request.headers as BusboyHeaders, limits });
      parser.on("field", (name, value) => given.set(name, value));
      parser.on("file", (name, content, filename = "") => {
        // The parser reports a broken form too, and `save` its own failure.
        content.on("error", () => {});
        if (name !== "file") return reject(invalid(`the file ${quote(name)}`));
        file = { filename: filename.slice(0, MAX_NAME_LENGTH), content, saved: save(content) };
        file.saved.catch(reject);
      });
      parser.on("filesLimit", refuse("several files")).on("fieldsLimit", refuse("further fields"));
      parser.on("finish", resolve).on("error", refuse("a broken one"));
      request.on("error", refuse("a part of one")).pipe(parser);
      if (request.destroyed) reject(invalid("a part of one"));
    });
  } catch (error) {
    request.unpipe().resume();
    file?.content.destroy();
    await file?.saved.catch(() => {});
    throw error;
  }
  if (!file) throw invalid("no file");
  await file.saved;
  return { filename: file.filename, given: Object.fromEntries(given) };
}
