// The envelope of every small file that the store keeps: versioned, checksummed and replaced atomically.
import { randomUUID } from "node:crypto";
import { open, readdir, readFile, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { crc32c } from "@k3-engine/io-scheduler";
import { z } from "zod";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { codeOf, isAbsence, messageOf } from "./errors.ts";

/** The largest is a full mirror's manifest: 7 bytes for each checksum and slot, or some 2.5 MB for Kimi K3. */
const MAX_BYTES = 64 * 2 ** 20;
const envelope = z.object({ format: z.string(), version: z.int().min(1) });
const sealed = z.object({ crc32c: z.int(), body: z.looseObject({}) });

/** The file was written by a later release, so it must not be replaced. */
export class NewerFormatError extends CheckpointError {}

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
    let [text, size] = ["", 0];
    try {
      const status = await stat(path);
      size = status.size;
      if (status.isFile() && size <= MAX_BYTES) text = await readFile(path, "utf8");
    } catch (cause) {
      if (isAbsence(cause)) return undefined;
      throw new CheckpointError(`Cannot read ${path} (${messageOf(cause)}). Check its permissions and its drive.`);
    }
    if (size > MAX_BYTES) throw this.damaged(folder, `it has ${size} bytes, and the limit is ${MAX_BYTES}`);
    let json: { body?: unknown };
    try {
      json = JSON.parse(text);
    } catch {
      throw this.damaged(folder, "it is not JSON");
    }
    const head = envelope.safeParse(json).data;
    if (head?.format !== this.#format) throw this.damaged(folder, `it does not name the format ${this.#format}`);
    if (head.version > this.version) {
      throw new NewerFormatError(
        `Expected version ${this.version} of ${path}, found version ${head.version}. Update k3.`,
      );
    }
    const seal = sealed.safeParse(json).data;
    if (!seal || !hasChecksum(json.body, seal.crc32c)) throw this.damaged(folder, "it fails its checksum");
    const body = this.schema.safeParse(json.body);
    if (!body.success) throw this.damaged(folder, `its field ${quote(body.error.issues[0].path.join("."))} is invalid`);
    return body.data;
  }

  /** After a crash or a power cut, the file is the old one or the new one. */
  async write(folder: string, body: Body): Promise<void> {
    const path = join(folder, this.name);
    const temporary = `${path}.${randomUUID().slice(0, 8)}.tmp`;
    try {
      const file = await open(temporary, "wx");
      try {
        const contents = { format: this.#format, version: this.version, crc32c: checksumOf(body), body };
        await file.writeFile(`${JSON.stringify(contents)}\n`);
        await file.sync();
      } finally {
        await file.close();
      }
      await rename(temporary, path);
    } catch (error) {
      await rm(temporary, { force: true }).catch(() => {});
      throw error;
    }
    await syncFolder(dirname(path));
  }

  /** Removes what a killed writer left. The caller holds the lock. */
  async sweep(folder: string): Promise<void> {
    for (const name of await readdir(folder).catch(() => [])) {
      const isLeftOver = name.replace(/\.[0-9a-f]{8}\.tmp$/, "") === this.name && basename(name) !== this.name;
      if (isLeftOver) await rm(join(folder, name), { force: true });
    }
  }

  damaged(folder: string, finding: string): CheckpointError {
    return new CheckpointError(`${join(folder, this.name)} is damaged: ${finding}. ${this.remedy}`);
  }
}

export async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, "r");
  try {
    await handle.sync();
  } catch (error) {
    // Some file systems cannot sync a folder.
    if (!["EINVAL", "ENOTSUP", "ENOSYS", "EBADF"].includes(codeOf(error))) throw error;
  } finally {
    await handle.close();
  }
}

function hasChecksum(body: unknown, checksum: number): boolean {
  try {
    return checksumOf(body) === checksum;
  } catch {
    // Nested too deeply to be written out, so it is none of ours.
    return false;
  }
}

function checksumOf(body: unknown): number {
  return crc32c(Buffer.from(JSON.stringify(body)));
}
