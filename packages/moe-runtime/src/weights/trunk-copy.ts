// A saved copy of the int8 trunk or the packed one: fewer bytes to read, and nothing to convert.
// docs/internals/file-layouts.md has the format.
import { mkdir, readdir, rename, rm, statfs } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type EngineStore, rangesOf, userFolder } from "@k3-engine/expert-store/internal";
import { crc32c, UncachedFile } from "@k3-engine/io-scheduler";
import type { Address } from "@k3-engine/kernels";
import type { Queue } from "../compute/queue.ts";
import { advance, tensorAt } from "../compute/views.ts";
import { sum } from "../numbers.ts";
import type { ModelWeights } from "./model-weights.ts";
import { type Part, partsOf } from "./part.ts";
import { PIECE_BYTES, type Piece } from "./pieces.ts";
import type { Plumbing } from "./released.ts";
import { adopt } from "./trunk-adoption.ts";
import { readManifest, sourceOf, writeManifest } from "./trunk-manifest.ts";

/** A smaller trunk is converted in a few seconds, which is not worth a user's disk space. */
const MIN_COPIED_BYTES = 4e9;

/** Where a model's copy belongs, if it is to have one. `chosen` is the `trunkCopy` option. */
export function copyFolderOf(model: ModelWeights, chosen: string | false | undefined): string | undefined {
  if (chosen === false) return undefined;
  if (chosen !== undefined) return resolve(chosen);
  return hasLargeTrunk(model) ? join(userFolder("cache"), "trunks") : undefined;
}

export function hasLargeTrunk(model: ModelWeights): boolean {
  // What was released in FP8 is not quantised, so a copy would save nothing there.
  const { layers, output } = partsOf(model, false, () => "BF16");
  const quantised = [...layers, output].flatMap((part) => part.matricesIn("int8"));
  return sum(quantised.map(({ rows, columns }) => rows * columns)) >= MIN_COPIED_BYTES;
}

/** How a copy's files end, and what messages call it. */
export type CopyKind = "int8" | "packed";

const MADE = { int8: "quantised", packed: "made" };

export class TrunkCopy {
  readonly #checksums = new Map<Part, readonly number[]>();
  readonly #sources = new Map<Part, string>();
  #isWritable = false;

  private constructor(
    private readonly folder: string,
    private readonly store: EngineStore,
    private readonly warn: (message: string) => void,
    private readonly kind: CopyKind,
    private readonly unpackable?: ReadonlySet<string>,
  ) {}

  /** False, with a warning, if the folder cannot be made. */
  static async prepare(folder: string, kind: CopyKind, warn: (message: string) => void): Promise<boolean> {
    try {
      await mkdir(folder, { recursive: true });
      return true;
    } catch (error) {
      warn(
        `Cannot keep the ${kind} trunk in ${folder} (${(error as Error).message}), so it is ${MADE[kind]} at each start.`,
      );
      return false;
    }
  }

  /** The matrices that an earlier start could not pack. A stale name only costs memory, and a missing one time. */
  static async readUnpackable(folder: string, { identity }: EngineStore): Promise<string[]> {
    const names: string[] = [];
    for (const file of await readdir(folder).catch(() => [])) {
      if (!file.startsWith(`${identity}-`) || !file.endsWith(".packed.json")) continue;
      names.push(...((await readManifest(join(folder, file)).catch(() => undefined))?.unpackable ?? []));
    }
    return names;
  }

  /** Of a packed trunk, if there is `unpackable`. Undefined, with a warning, if the copy is a later version's. */
  static async open(
    folder: string,
    parts: readonly Part[],
    store: EngineStore,
    warn: (message: string) => void,
    unpackable?: ReadonlySet<string>,
  ): Promise<TrunkCopy | undefined> {
    const kind = unpackable ? "packed" : "int8";
    const copy = new TrunkCopy(folder, store, warn, kind, unpackable);
    const files = await readdir(folder).catch(() => []);
    for (const part of parts) {
      const source = await sourceOf(part, store);
      copy.#sources.set(part, source);
      if (kind === "int8") await adopt({ part, source, path: copy.#path(part) }, files, store);
      const saved = await readManifest(`${copy.#path(part)}.json`).catch((error: Error) => error);
      if (saved instanceof Error) {
        warn(
          `The ${kind} trunk is ${MADE[kind]} at each start. Ignoring ${saved.message}. ` +
            "Update k3, empty that folder or choose another with `trunkCopy`.",
        );
        return undefined;
      }
      // Whatever is not the manifest of exactly these weights is made again.
      if (saved?.source === source && saved.checksums.length === spansOf(part).length)
        copy.#checksums.set(part, saved.checksums);
    }
    const missingBytes = parts.reduce((sum, part) => sum + (copy.has(part) ? 0 : part.byteLength), 0);
    const { bavail, bsize } = await statfs(folder);
    // The copy is optional, so it must not fill the system drive.
    copy.#isWritable = missingBytes <= (bavail * bsize) / 2;
    if (!copy.#isWritable) {
      warn(
        `The ${kind} trunk is ${MADE[kind]} at each start: its copy would take ${(missingBytes / 1e9).toFixed(1)} GB, over half ` +
          `of the room in ${folder}. Keep it on another drive, with \`trunkCopy\`, to start faster.`,
      );
    }
    return copy;
  }

  has(part: Part): boolean {
    return this.#checksums.has(part);
  }

  wants(part: Part): boolean {
    return this.#isWritable && !this.has(part);
  }

  pieces(part: Part, at: Address, { host, queue }: Plumbing): Piece[] {
    const checksums = this.#checksums.get(part) as readonly number[];
    return spansOf(part).map(({ offset, byteLength }, index) => ({
      read: (signal) =>
        this.store.readOwnFile({ path: this.#path(part), offset, byteLength, checksum: checksums[index] }, { signal }),
      place(bytes) {
        const [x, out] = [host.address(bytes), advance(at, offset)].map((place) => tensorAt(place, 1, byteLength / 4));
        queue.record({ kind: "copy", x, out });
      },
    }));
  }

  /** Stops trusting a part that could not be read right. */
  async discard(part: Part, error: Error): Promise<void> {
    this.#checksums.delete(part);
    this.warn(`The saved ${this.kind} ${part.name} is unusable, so the checkpoint is read instead. ${error.message}`);
    await rm(`${this.#path(part)}.json`, { force: true }).catch(() => {});
  }

  /** Only an abort is thrown: a copy that cannot be written costs time and nothing else. */
  async save(part: Part, at: Address, queue: Queue): Promise<void> {
    const path = this.#path(part);
    const checksums: number[] = [];
    try {
      await using file = await UncachedFile.open(`${path}.part`, "w");
      const words = new Float32Array(PIECE_BYTES / 4);
      for (const { offset, byteLength } of spansOf(part)) {
        const into = words.subarray(0, byteLength / 4);
        queue.record({ kind: "read", x: tensorAt(advance(at, offset), 1, into.length), into });
        await queue.finish();
        const bytes = new Uint8Array(words.buffer, 0, byteLength);
        checksums.push(crc32c(bytes));
        await file.write(bytes);
      }
      await file.sync();
      await rename(`${path}.part`, path);
      this.store.scheduler.reopen(path);
      const unpackable =
        this.unpackable && part.specs.map(({ name }) => name).filter((name) => this.unpackable?.has(name));
      await writeManifest(`${path}.json`, { source: this.#sources.get(part) as string, checksums, unpackable });
      this.#checksums.set(part, checksums);
    } catch (error) {
      await rm(`${path}.part`, { force: true }).catch(() => {});
      queue.signal?.throwIfAborted();
      this.#isWritable = false;
      this.warn(
        `Cannot save the ${this.kind} trunk (${(error as Error).message}), so the rest is ${MADE[this.kind]} at each start.`,
      );
    }
  }

  #path(part: Part): string {
    return join(this.folder, `${this.store.identity}-${part.name}.${this.kind}`);
  }
}

const spansOf = (part: Part): ReturnType<typeof rangesOf> => rangesOf(part.byteLength, PIECE_BYTES);
