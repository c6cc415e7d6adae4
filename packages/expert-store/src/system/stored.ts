// The files that k3 keeps for itself: versioned, bounded in size and replaced atomically.
import { open, readdir, readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { crc32c } from "@k3-engine/io-scheduler";
// Of the libraries for this, it alone goes on after a short write and leaves signals alone.
import atomic from "fast-write-atomic";
import { z } from "zod";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { codeOf, isAbsence, messageOf } from "./errors.ts";
import { isAlive } from "./lock.ts";

/** The largest JSON is a full mirror's manifest, of some 1.5 MB for Kimi K3. */
const MAX_BYTES = 64 * 2 ** 20;
const envelope = z.looseObject({ format: z.string(), version: z.int().min(1) });

/** The file was written by a later release, so it must not be replaced. */
export class NewerFormatError extends CheckpointError {}

/** A JSON file whose envelope has its format, its version and the checksum of its body. */
export class StoredFile<Body> {
  constructor(
    readonly name: string,
    private readonly schema: z.ZodType<Body>,
    /** What to do about a damaged one. */
    private readonly remedy: string,
    /** What is written. `schema` has to take the earlier versions too. */
    private readonly version = 1,
  ) {}

  get #format(): string {
    return `k3-${this.name.replace(/^k3-|\.json$/g, "")}`;
  }

  /** Undefined if there is no such file. */
  async read(folder: string): Promise<Body | undefined> {
    const path = join(folder, this.name);
    const bytes = await readStored(path, this.remedy);
    if (!bytes) return undefined;
    const json = envelope.safeParse(attempt(() => JSON.parse(bytes.toString()))).data;
    if (json?.format !== this.#format) throw this.damaged(folder, `it is not JSON of the format ${this.#format}`);
    expectVersion(path, this.version, json.version);
    // A body that is nested too deeply to be written out is none of ours.
    if ((attempt(() => checksumOf(json.body)) ?? -1) !== json.crc32c)
      throw this.damaged(folder, "it fails its checksum");
    const body = this.schema.safeParse(json.body);
    if (!body.success) throw this.damaged(folder, `its field ${quote(body.error.issues[0].path.join("."))} is invalid`);
    return body.data;
  }

  /** For a file that may be written afresh. It throws only for a later version's. */
  readUnlessDamaged(folder: string): Promise<Body | undefined> {
    return this.read(folder).catch((error) => (error instanceof NewerFormatError ? Promise.reject(error) : undefined));
  }

  write(folder: string, body: Body): Promise<void> {
    const contents = { format: this.#format, version: this.version, crc32c: checksumOf(body), body };
    return writeAtomically(join(folder, this.name), Buffer.from(`${JSON.stringify(contents)}\n`));
  }

  damaged(folder: string, finding: string): CheckpointError {
    return damagedError(join(folder, this.name), finding, this.remedy);
  }
}

/** Undefined if there is no such file. `expectedBytes` raises the limit. */
export async function readStored(path: string, remedy: string, expectedBytes = 0): Promise<Buffer | undefined> {
  const maxBytes = Math.max(MAX_BYTES, expectedBytes);
  let size: number;
  try {
    const status = await stat(path);
    size = status.size;
    // Opening a pipe would wait for ever.
    if (size <= maxBytes) return status.isFile() ? await readFile(path) : Buffer.alloc(0);
  } catch (cause) {
    if (isAbsence(cause)) return undefined;
    throw new CheckpointError(`Cannot read ${path} (${messageOf(cause)}). Check its permissions and its drive.`);
  }
  throw damagedError(path, `it has ${size} bytes, and the limit is ${maxBytes}`, remedy);
}

export function expectVersion(path: string, latest: number, found: number): void {
  if (found <= latest) return;
  throw new NewerFormatError(`Expected version ${latest} of ${path}, found version ${found}. Update k3.`);
}

export function damagedError(path: string, finding: string, remedy: string): CheckpointError {
  return new CheckpointError(`${path} is damaged: ${finding}. ${remedy}`);
}

/** After a crash or a power cut, the file is the old one or the new one. */
export async function writeAtomically(path: string, bytes: Buffer): Promise<void> {
  await atomic.promise(path, bytes);
  await syncFolder(dirname(path));
}

/** Removes what killed processes left of their `writeAtomically`. */
export async function removeDrafts(folder: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    const pid = /^\.(\d+)\.\d+$/.exec(name)?.[1];
    if (pid && !isAlive(Number(pid), Date.now())) await rm(join(folder, name), { force: true });
  }
}

export async function syncFolder(folder: string): Promise<void> {
  await using handle = await open(folder, "r");
  await handle.sync().catch((error) => {
    // Some file systems cannot sync a folder.
    if (!["EINVAL", "ENOTSUP", "ENOSYS", "EBADF"].includes(codeOf(error))) throw error;
  });
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function checksumOf(body: unknown): number {
  return crc32c(Buffer.from(JSON.stringify(body)));
}
