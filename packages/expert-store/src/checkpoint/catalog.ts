import { readdir, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { CheckpointError, listSome, quote } from "../checkpoint-error.ts";
import { expectFolder } from "./files.ts";
import type { FurtherFolders } from "./further-folders.ts";
import { readShardHeader } from "./shard-header.ts";
import type { ShardIndex } from "./shard-index.ts";
import { hasShape, type TensorInfo, type TensorNeed } from "./tensor.ts";
import { findWeights } from "./weight-files.ts";

/** What many tensors have in common. */
type Kind = Omit<TensorInfo, "name" | "offset">;

/** An expert's parts repeat within this many tensors. */
const RECENT_KINDS = 16;

/** The index of a checkpoint, joined with the headers of the shards that were needed so far. */
export class Catalog {
  readonly #folder: string;
  readonly listPath: string;
  readonly names: string[];
  readonly #listedShards: ReadonlySet<string>;
  /** By tensor name: its shard, replaced by its row in the columns below once that shard's header is read. */
  readonly #entries: Record<string, string | number | undefined>;
  readonly #offsets: Float64Array;
  readonly #kinds: Kind[];
  readonly #isNeeded: Uint8Array;
  #rows = 0;
  /** By shard: what to say if it lacks a tensor, when its contents belong under another name. */
  readonly #opened = new Map<string, string | undefined>();
  /** By shard: where it was found, which may be a further folder. */
  readonly #paths = new Map<string, string | undefined>();
  readonly #missing = new Set<string>();
  readonly #damaged = new Map<string, CheckpointError>();

  private constructor(folder: string, listFile: string, { shardOf, names, shards }: ShardIndex) {
    this.names = names;
    this.#folder = folder;
    this.listPath = join(folder, listFile);
    this.#entries = shardOf;
    this.#listedShards = shards;
    this.#offsets = new Float64Array(names.length);
    this.#kinds = new Array(names.length);
    this.#isNeeded = new Uint8Array(names.length);
  }

  /** Checks every need, reading each header at most once. `onFound` gets the tensors in the order of `needs`. */
  static async open(
    folder: string,
    needs: Iterable<TensorNeed>,
    onFound?: (tensor: TensorInfo) => void,
    further?: FurtherFolders,
  ): Promise<Catalog> {
    await expectFolder(folder);
    const { file, index } = await findWeights(folder, further?.onWarning);
    const catalog = index ? new Catalog(folder, file, index) : await Catalog.#ofLoneFile(folder, file);
    for (const need of needs) {
      let entry = catalog.#entries[need.name];
      if (typeof entry === "string" && !catalog.#opened.has(entry)) {
        await catalog.#openShard(entry, further);
        entry = catalog.#entries[need.name];
      }
      if (entry === undefined) throw catalog.#unlistedError(need.name);
      // A bad shard does not end the search, so that one message can count them all.
      if (typeof entry === "string") catalog.#noteAbsent(need.name, entry);
      else {
        const tensor = catalog.#row(need.name, entry);
        checkNeed(tensor, need);
        catalog.#isNeeded[entry] = 1;
        onFound?.(tensor);
      }
    }
    await catalog.#rejectBadShards(further);
    return catalog;
  }

  static async #ofLoneFile(folder: string, file: string): Promise<Catalog> {
    const tensors = (await readShardHeader(join(folder, file))) ?? [];
    const shardOf = Object.create(null);
    for (const { name } of tensors) shardOf[name] = file;
    const catalog = new Catalog(folder, file, { shardOf, names: Object.keys(shardOf), shards: new Set([file]) });
    catalog.#add(file, tensors);
    return catalog;
  }

  /** The names that were not among the needs. */
  unused(): string[] {
    return this.names.filter((name) => {
      const entry = this.#entries[name];
      return typeof entry !== "number" || !this.#isNeeded[entry];
    });
  }

  tensor(name: string): TensorInfo | undefined {
    const entry = this.#entries[name];
    return typeof entry === "number" ? this.#row(name, entry) : undefined;
  }

  #row(name: string, row: number): TensorInfo {
    const { dtype, shape, path, byteLength } = this.#kinds[row];
    return { name, dtype, shape, path, offset: this.#offsets[row], byteLength };
  }

  async #openShard(shard: string, further?: FurtherFolders): Promise<void> {
    this.#opened.set(shard, undefined);
    try {
      const tensors =
        (await readShardHeader(join(this.#folder, shard))) ?? (further && (await searchShard(shard, further)));
      if (tensors) this.#add(shard, tensors);
      else this.#missing.add(shard);
    } catch (error) {
      if (!(error instanceof CheckpointError)) throw error;
      this.#damaged.set(shard, error);
    }
  }

  #add(shard: string, tensors: readonly TensorInfo[]): void {
    this.#paths.set(shard, tensors[0]?.path);
    const recent: Kind[] = [];
    for (const { name, dtype, shape, path, offset, byteLength } of tensors) {
      const entry = this.#entries[name];
      if (entry === shard) {
        let kind = recent.find((k) => k.byteLength === byteLength && k.dtype === dtype && hasShape(shape, k.shape));
        if (!kind) {
          kind = { dtype, shape, path, byteLength };
          if (recent.push(kind) > RECENT_KINDS) recent.shift();
        }
        this.#kinds[this.#rows] = kind;
        this.#offsets[this.#rows] = offset;
        this.#entries[name] = this.#rows++;
      } else if (entry !== undefined && !this.#opened.get(shard)) {
        const home = typeof entry === "string" ? join(this.#folder, entry) : this.#kinds[entry].path;
        this.#opened.set(shard, `It holds tensors of ${home}, so it seems to be renamed. Restore the shards' names`);
      }
    }
  }

  #noteAbsent(name: string, shard: string): void {
    if (this.#missing.has(shard) || this.#damaged.has(shard)) return;
    const remedy = this.#opened.get(shard) ?? "They may be of different releases. Use the index that belongs to it";
    const path = this.#paths.get(shard) ?? join(this.#folder, shard);
    const message = `${path} lacks ${name}, which ${basename(this.listPath)} puts there.`;
    this.#damaged.set(shard, new CheckpointError(`${message} ${remedy}, or download it again.`));
  }

  #unlistedError(name: string): CheckpointError {
    return new CheckpointError(
      `The model needs the tensor ${name}, but ${this.listPath} does not list it. ` +
        "Check that config.json belongs to these weights.",
    );
  }

  async #rejectBadShards(further?: FurtherFolders): Promise<void> {
    const lines: string[] = [];
    if (this.#missing.size > 0) lines.push(await this.#describeMissing(further));
    const [first, ...others] = [...this.#damaged].sort(([a], [b]) => a.localeCompare(b));
    if (first) lines.push(first[1].message);
    if (others.length > 0) {
      lines.push(`${others.length + 1} shards are unusable in all: also ${listSome(others.map(([shard]) => shard))}.`);
    }
    if (lines.length > 0) throw new CheckpointError(lines.join("\n"));
  }

  async #describeMissing(further?: FurtherFolders): Promise<string> {
    const missing = [...this.#missing].sort();
    const files = await readdir(this.#folder).catch(() => []);
    // macOS writes a `._` companion beside each file on exFAT.
    const strays = files.filter((file) => /^[^.].*\.safetensors$/.test(file) && !this.#listedShards.has(file));
    return (
      `${missing.length} of the ${this.#opened.size} shards that the model needs ` +
      `${missing.length === 1 ? "is" : "are"} missing from ${this.#folder}: ${listSome(missing)}. ` +
      "Finish the download." +
      (further ? ` ${further.advice()}` : "") +
      (strays.length > 0
        ? ` If a shard was renamed, restore its name: the index does not list ${listSome(strays)}.`
        : "")
    );
  }
}

/** The names of a checkpoint's tensors, by its index. */
export async function listTensors(folder: string): Promise<string[]> {
  return (await Catalog.open(folder, [])).names;
}

function checkNeed({ name, dtype, shape, path }: TensorInfo, need: TensorNeed): void {
  if (!need.dtypes.includes(dtype)) {
    throw new CheckpointError(
      `Expected ${name} in ${path} to be ${need.dtypes.join(" or ")}, found ${quote(dtype)}. ` +
        "Use the weights as they were released, not a conversion.",
    );
  }
  if (!hasShape(shape, need.shape)) {
    const expected =
      typeof need.shape === "function" ? "a shape that fits the model" : `shape [${need.shape.join(", ")}]`;
    throw new CheckpointError(
      `Expected ${name} in ${path} to have ${expected}, found [${shape.slice(0, 8).join(", ")}${shape.length > 8 ? ", …" : ""}]. ` +
        "Check that config.json belongs to these weights.",
    );
  }
}

/** The header of the first sound shard of this name. Throws if there are only damaged ones; undefined if none. */
async function searchShard(shard: string, further: FurtherFolders): Promise<TensorInfo[] | undefined> {
  let damage: CheckpointError | undefined;
  // Models share shard names, so a subfolder that bears this model's name is the better evidence.
  for (const subfolder of [further.modelName, ""]) {
    for (const folder of further.answering) {
      try {
        const tensors = await further.ask(folder, () => readIfThere(join(folder, subfolder, shard)));
        if (!tensors) continue;
        further.markUsed(folder);
        return tensors;
      } catch (error) {
        if (!(error instanceof CheckpointError)) throw error;
        damage ??= error;
      }
    }
  }
  if (damage) throw damage;
  return undefined;
}

/** A folder that cannot be entered is as good as absent. */
async function readIfThere(path: string): Promise<TensorInfo[] | undefined> {
  return (await stat(path).catch(() => undefined)) && readShardHeader(path);
}
