// Which files of a model's folder k3 downloaded, and may therefore remove. In any doubt a file stays.
import { lstat, readdir, readFile, realpath, rm, rmdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { exists } from "../checkpoint/files.ts";
import { Destination, type PullRecord, recordFile } from "../hub/destination.ts";
import { isWeights } from "../hub/listing.ts";
import { partialPath } from "../hub/transfer.ts";
import { fileStamp, isInside, realPathOf } from "../system/paths.ts";
import { type FoundFile, filesIn, type Holding } from "./holding.ts";

const NOT_OURS = "k3 has no record of downloading them here";

/** A plain folder, or a repository's in the hub's cache. */
export class Weights {
  readonly holdings: Holding[] = [];
  /** Where k3 may have put files: `root`, and its folders on further drives. Empty for a folder that a user brought. */
  #roots: string[] = [];
  /** Each listed file, by its path in the model's folder. */
  readonly #listed = new Map<string, { isWeights: boolean }>();
  readonly #removed: string[] = [];

  private constructor(
    readonly root: string,
    readonly record: PullRecord | undefined,
  ) {}

  /** `root` is a real path. `furtherFolders` are the user's, which hold some of its shards. */
  static async find(root: string, furtherFolders: readonly string[]): Promise<Weights> {
    const weights = new Weights(root, await recordFile.read(root).catch(() => undefined));
    await weights.#survey();
    for (const folder of furtherFolders) {
      for (const { real, bytes } of await filesIn(folder, 1)) {
        const isNew = real.endsWith(".safetensors") && !weights.holdings.some(({ path }) => path === real);
        if (isNew) weights.holdings.push({ kind: "weights", path: real, folder, bytes, reason: NOT_OURS });
      }
    }
    return weights;
  }

  get isCache(): boolean {
    return repoOfCacheFolder(this.root) !== undefined;
  }

  /** Whether anything in `root` is k3's to change. */
  get isDownload(): boolean {
    return this.#roots.length > 0;
  }

  async #survey(): Promise<void> {
    const { root, record } = this;
    const files = (await filesIn(root)).filter(({ path }) => path !== join(root, recordFile.name));
    const partials = new Set<string>();
    if (record?.own?.root === root) {
      const destination = new Destination(record.repo, dirname(root), this.isCache ? undefined : root);
      const roots = new Set([root]);
      for (const [commit, listed] of Object.entries(record.commits)) {
        const homes = [root, ...record.drives.map((drive) => destination.rootOn(drive, commit))];
        for (const home of homes) roots.add(home);
        for (const file of listed) {
          const path = join(destination.folder(commit), file.name);
          this.#listed.set(path, { isWeights: isWeights(file) });
          for (const data of [path, ...homes.map((home) => destination.dataPath(home, file))])
            partials.add(partialPath(data, file));
        }
      }
      const isBrought = ({ path, real }: FoundFile): boolean =>
        Boolean(this.#listed.get(path)?.isWeights) && !Object.hasOwn(record.own?.files ?? {}, real);
      // A pull only completed such a folder, which needs what was added.
      if (this.isCache || record.own.isNewFolder || !files.some(isBrought)) this.#roots = [...roots];
    }

    for (const further of this.#roots.slice(1)) {
      if (await exists(further)) files.push(...(await filesIn(further)));
      else
        this.holdings.push({
          kind: "weights",
          path: further,
          folder: further,
          bytes: 0,
          reason: "its drive is missing",
        });
    }
    const names = new Map<string, FoundFile[]>();
    for (const file of files) if (!names.get(file.real)?.push(file)) names.set(file.real, [file]);
    for (const [real, all] of names) this.holdings.push(await this.#holdingOf(real, all, partials.has(real)));
  }

  async #holdingOf(real: string, names: readonly FoundFile[], isPartial: boolean): Promise<Holding> {
    const home = this.#roots.findLast((root) => isInside(real, root));
    const holding = { kind: "weights", path: real, folder: home ?? this.root, bytes: names[0].bytes } as const;
    const stamp = this.record?.own?.files[real];
    if (!home || !(stamp || isPartial)) return { ...holding, reason: NOT_OURS };
    if (!isPartial && stamp !== (await fileStamp(real)))
      return { ...holding, reason: "they have changed since k3 downloaded them" };
    const links = names.map(({ path }) => path).filter((path) => path !== real);
    if (links.some((path) => !this.#listed.has(path))) {
      return { ...holding, reason: "links that k3 did not make lead to them, such as another program's snapshot" };
    }
    const remove = async (): Promise<void> => {
      // The links go first, so that no other client finds one that leads nowhere.
      for (const path of [...links, real]) {
        await rm(path, { force: true });
        this.#removed.push(path);
      }
    };
    return { ...holding, remove };
  }

  /** Whether some of the weights are still there, or may be on a drive that is missing. */
  async #hasWeightsLeft(): Promise<boolean> {
    for (const [path, { isWeights }] of this.#listed) {
      if (isWeights && (await lstat(path).catch(() => undefined))) return true;
    }
    return false;
  }

  /** After the holdings: removes the record, and the folders and refs that k3 made and that are now of no use. */
  async tidy(): Promise<void> {
    const { root, record } = this;
    if (!this.isDownload || !record) return;
    const kept = this.isCache ? [root, ...["snapshots", "blobs"].map((name) => join(root, name))] : [root];
    for (const path of [...this.#removed, ...this.#listed.keys()]) await this.#removeEmptyFolders(dirname(path), kept);
    for (const further of this.#roots.slice(1)) await this.#removeEmptyFolders(join(further, "blobs"), kept);
    if (this.isCache) {
      for (const { path, real } of await filesIn(join(root, "refs"))) {
        const commit = (await readFile(path, "utf8")).trim();
        if (path !== real || !Object.hasOwn(record.commits, commit) || (await exists(join(root, "snapshots", commit))))
          continue;
        await rm(path);
        await this.#removeEmptyFolders(dirname(path), kept);
      }
    }
    if (await this.#hasWeightsLeft()) return;
    await rm(join(root, recordFile.name), { force: true });
    if (this.isCache) {
      // The hub's other clients take a repository without these folders for damaged.
      if ((await readdir(root, { recursive: true })).some((name) => !kept.includes(join(root, name)))) return;
      for (const folder of kept.slice(1)) await rmdir(folder).catch(() => {});
    }
    if (this.isCache || record.own?.isNewFolder) await rmdir(root).catch(() => {});
  }

  async #removeEmptyFolders(folder: string, kept: readonly string[]): Promise<void> {
    if (kept.includes(folder) || !this.#roots.some((root) => isInside(folder, root))) return;
    if ((await realpath(folder).catch(() => undefined)) === folder) await rmdir(folder).catch(() => {});
    await this.#removeEmptyFolders(dirname(folder), kept);
  }
}

export function repoOfCacheFolder(folder: string): string | undefined {
  return /^models--(.+?)--(.+)$/.exec(basename(folder))?.slice(1).join("/");
}

/** The folder that stands for a model: in the hub's cache, the one that holds all of its snapshots. */
export async function rootOf(folder: string): Promise<string> {
  const real = await realPathOf(folder);
  const above = dirname(dirname(real));
  return basename(dirname(real)) === "snapshots" && repoOfCacheFolder(above) ? above : real;
}
