import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, statfs, unlink } from "node:fs/promises";
import { join } from "node:path";
import { userFolder } from "@k3-engine/expert-store/internal";
import prettyBytes from "pretty-bytes";

/** Keeps the exact path's logits on disk until the default path has run. A thousand of K3's rows are 655 MB. */
export class StoredRows implements AsyncDisposable {
  private constructor(
    private readonly file: FileHandle,
    private readonly columns: number,
  ) {}

  static async create(rows: number, columns: number): Promise<StoredRows> {
    // Not the temporary folder, which is often RAM.
    const folder = userFolder("cache");
    await mkdir(folder, { recursive: true });
    const { bavail, bsize } = await statfs(folder);
    if (bavail * bsize < 4 * rows * columns) {
      throw new Error(
        `Expected ${prettyBytes(4 * rows * columns)} free in ${folder} for the logits of ${rows} tokens, found ` +
          `${prettyBytes(bavail * bsize)}. Score fewer with \`maxTokens\`.`,
      );
    }
    const path = join(folder, `quality-${randomUUID()}.f32`);
    const file = await open(path, "wx+", 0o600);
    // Without a name, the file is gone however the process ends.
    await unlink(path);
    return new StoredRows(file, columns);
  }

  async append(row: Float32Array): Promise<void> {
    await this.file.appendFile(new Uint8Array(row.buffer, row.byteOffset, row.byteLength));
  }

  async read(index: number): Promise<Float32Array> {
    const row = new Float32Array(this.columns);
    const { bytesRead } = await this.file.read(row, 0, row.byteLength, index * row.byteLength);
    if (bytesRead === row.byteLength) return row;
    throw new Error(`Expected ${row.byteLength} bytes of stored logits, found ${bytesRead}. Run the command again.`);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.file.close();
  }
}
