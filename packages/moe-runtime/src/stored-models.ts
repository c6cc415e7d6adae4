// `k3 list` and `k3 rm`: the space that each model takes, and the removal of what k3 made or downloaded for it.
import { existsSync } from "node:fs";
import { lstat, readdir, rm } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { runningTasks } from "@k3-engine/expert-store";
import {
  type Holding,
  isInside,
  type ModelOnDisk,
  modelsOnDisk,
  parseHubName,
  quote,
  realPathOf,
  rootOf,
  userFolder,
} from "@k3-engine/expert-store/internal";
import { CALLBACK, checkOptions, TEXT } from "./check-options.ts";
import { ModelError } from "./errors.ts";
import { sum } from "./numbers.ts";
import { listFiles, stateFolderOf } from "./state/files-folder.ts";

export interface StoredModel {
  /** Its name on the hub, else its folder. `unknown` stands for the trunks and states of models that k3 has no note of. */
  readonly name: string;
  readonly folder?: string;
  /** False if the folder is gone, or its drive is. */
  readonly isPresent: boolean;
  /** `copies` includes the checksums. */
  readonly bytes: Readonly<Record<"weights" | "copies" | "trunk" | "states", number>>;
  readonly totalBytes: number;
}

export interface ListOptions {
  /** Further folders to look in, beside the default ones and those that a model was loaded with. */
  readonly trunkCopy?: string;
  readonly stateFolder?: string;
}

/** Files of one kind in one folder. */
export interface RemovalItem {
  readonly kind: "weights" | "copies" | "checksums" | "trunk" | "states";
  readonly folder: string;
  readonly bytes: number;
  /** Why they stay. Absent for those that go. */
  readonly reason?: string;
}

export interface RemoveOptions extends ListOptions {
  /** Called before anything is removed. False stops there. */
  onPlan?(items: readonly RemovalItem[]): boolean | Promise<boolean>;
}

const UNKNOWN = "unknown";
const TRUNK_FILE = /^([0-9a-f]{16})-[^/]+\.(?:int8|packed)(?:\.json|\.part)?$/;
const RULES = { trunkCopy: TEXT, stateFolder: TEXT };

type Entry = Pick<ModelOnDisk, "isPresent" | "holdings" | "remove"> & Partial<ModelOnDisk>;

const nameOf = ({ repo, root }: Entry): string => repo ?? root ?? UNKNOWN;
const bytesIn = (holdings: Iterable<Holding>): number => sum(Array.from(holdings, ({ bytes }) => bytes));

/** The models that k3 has downloaded, loaded or placed, largest first. The total counts what they share once. */
export async function listModels(options: ListOptions = {}): Promise<{ models: StoredModel[]; totalBytes: number }> {
  checkOptions("listModels", options, RULES);
  const entries = await survey(options);
  const present = new Set(
    entries.flatMap(({ isPresent, holdings }) => (isPresent ? holdings.map(({ path }) => path) : [])),
  );
  const shown = entries.filter(({ isPresent, holdings }) =>
    isPresent ? holdings.length > 0 : holdings.some(({ kind, path }) => kind !== "checksums" && !present.has(path)),
  );
  const models = shown.map((entry): StoredModel => {
    const { root: folder, isPresent, holdings } = entry;
    const of = (...kinds: Holding["kind"][]): number => bytesIn(holdings.filter(({ kind }) => kinds.includes(kind)));
    const bytes = {
      weights: of("weights"),
      copies: of("copies", "checksums"),
      trunk: of("trunk"),
      states: of("states"),
    };
    return { name: nameOf(entry), folder, isPresent, bytes, totalBytes: bytesIn(holdings) };
  });
  const distinct = new Map(
    shown.flatMap(({ holdings }) => holdings.map((holding) => [holding.path, holding] as const)),
  );
  return { models: models.sort((a, b) => b.totalBytes - a.totalBytes), totalBytes: bytesIn(distinct.values()) };
}

/**
 * Removes the files that k3 downloaded or made for a model, given by its folder or hub name, and no others. What
 * another model needs stays. It refuses a model that is in use, and resolves to the bytes that it freed.
 */
export async function removeModel(model: string, options: RemoveOptions = {}): Promise<number> {
  checkOptions("removeModel", options, { ...RULES, onPlan: CALLBACK });
  const shown = await planRemoval(model, options);
  if ((await options.onPlan?.(itemsOf(shown.flatMap(({ holdings }) => holdings)))) === false) return 0;

  // The answer may have taken long. Only what was shown goes, and only if it still may.
  const agreed = new Set(shown.flatMap(({ holdings }) => holdings.flatMap(({ path, reason }) => (reason ? [] : path))));
  let bytes = 0;
  for (const { holdings, remove } of await planRemoval(model, options)) {
    const chosen = holdings.filter(({ path, reason }) => !reason && agreed.delete(path));
    await remove(chosen).catch((cause) => {
      if (!cause.syscall) throw cause;
      throw new ModelError(`Cannot remove all of ${model} (${cause.message}). Check the permissions, and try again.`);
    });
    bytes += bytesIn(chosen);
  }
  return bytes;
}

async function planRemoval(model: string, options: ListOptions): Promise<Entry[]> {
  if (model === "") throw new ModelError("Expected a model's folder or name, got an empty one.");
  const isFolder = existsSync(model);
  const entries = await survey(options, existsSync(join(model, "config.json")) ? model : undefined);
  const chosen = await choose(model, isFolder, entries);
  for (const { kind, pid, folder } of await runningTasks()) {
    if (!chosen.some(({ root }) => root && folder && isInside(folder, root))) continue;
    throw new ModelError(
      `${model} is in use by process ${pid} (${kind}). Nothing was removed. Stop that, and try again.`,
    );
  }

  const users = new Map<string, Entry>();
  for (const other of entries.filter((entry) => entry.isPresent && !chosen.includes(entry))) {
    // A folder that merely lies above this one holds its files too, and does not need them.
    if (chosen.some(({ root }) => root && other.root && isInside(root, other.root))) continue;
    for (const { path } of other.holdings) users.set(path, other);
  }
  const withReason = (holding: Holding): Holding => {
    const other = users.get(holding.path);
    return other && !holding.reason ? { ...holding, reason: `${other.root} needs them too` } : holding;
  };
  return chosen.map((entry) => ({ ...entry, holdings: entry.holdings.map(withReason) }));
}

async function choose(model: string, isFolder: boolean, entries: readonly Entry[]): Promise<Entry[]> {
  const root = await rootOf(model);
  const byPath = entries.find((entry) => entry.root === root);
  const name = isFolder ? undefined : parseHubName(model);
  if (name?.revision || (byPath?.commits && byPath.commits > 1 && root !== (await realPathOf(model)))) {
    throw new ModelError(
      `Expected a whole model, got one revision of it. ${name?.repo ?? byPath?.repo} means all of them.`,
    );
  }
  const named = byPath ? [byPath] : entries.filter((entry) => nameOf(entry) === model);
  if (named.length === 0) throw new ModelError(`Expected a model that \`k3 list\` shows, got ${quote(model)}.`);
  const withWeights = named.filter(({ holdings }) =>
    holdings.some(({ path }) => /(\.safetensors|\/[0-9a-f]{64})$/.test(path)),
  );
  if (withWeights.length <= 1) return named;
  throw new ModelError(`${model} lies in ${withWeights.map((entry) => entry.root).join(" and in ")}. Name one folder.`);
}

function itemsOf(holdings: readonly Holding[]): RemovalItem[] {
  const items = new Map<string, RemovalItem>();
  for (const { kind, folder, bytes, reason } of new Map(holdings.map((each) => [each.path, each])).values()) {
    const key = JSON.stringify([kind, folder, reason]);
    items.set(key, { kind, folder, bytes: bytes + (items.get(key)?.bytes ?? 0), reason });
  }
  return [...items.values()];
}

/** Adds the runtime's own files to what the store knows of. */
async function survey({ trunkCopy, stateFolder }: ListOptions, folder?: string): Promise<Entry[]> {
  const models = await modelsOnDisk(folder);
  const known = models.flatMap((model) => model.known);
  const unknown: Entry = {
    isPresent: true,
    holdings: [],
    async remove(holdings): Promise<void> {
      for (const holding of holdings) await holding.remove?.();
    },
  };
  function add(kind: "trunk" | "states", path: string, bytes: number, isOwner: (model: ModelOnDisk) => boolean): void {
    const owners = models.filter(isOwner);
    const holding = { kind, path, folder: dirname(path), bytes, remove: () => rm(path, { force: true }) };
    for (const { holdings } of owners.length > 0 ? owners : [unknown]) holdings.push(holding);
  }

  const trunkFolders = [join(userFolder("cache"), "trunks"), trunkCopy, ...known.flatMap((each) => each.trunkFolders)];
  for (const trunks of await distinctFolders(trunkFolders)) {
    for (const name of await readdir(trunks).catch(() => [])) {
      const [, identity] = TRUNK_FILE.exec(name) ?? [];
      const status = identity ? await lstat(join(trunks, name)).catch(() => undefined) : undefined;
      if (status?.isFile())
        add("trunk", join(trunks, name), status.size, (model) => model.identities.includes(identity));
    }
  }
  const prefixes = known.flatMap((each) => each.statePrefixes);
  for (const states of await distinctFolders([stateFolderOf(), stateFolder, ...prefixes.map(dirname)])) {
    for (const { path, place, bytes } of await listFiles(states).catch(() => [])) {
      const isOwner = (each: (typeof known)[number]): boolean =>
        each.statePrefixes.some((start) => basename(start) === place);
      add("states", path, bytes, (model) => model.known.some(isOwner));
    }
  }
  return unknown.holdings.length > 0 ? [...models, unknown] : models;
}

async function distinctFolders(folders: readonly (string | undefined)[]): Promise<Set<string>> {
  return new Set(await Promise.all(folders.flatMap((folder) => (folder ? realPathOf(resolve(folder)) : []))));
}
