// An install of deltafin, read in place: one file without a header for each tensor of the trunk, and for each expert.

import { readdir, realpath, stat } from "node:fs/promises";
import { join, sep } from "node:path";
import pMap from "p-map";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { isAbsence } from "../system/errors.ts";
import { type ExpertLayout, ExpertTable, type Part } from "./expert-table.ts";
import { exists, fileSize, unreadable } from "./files.ts";
import type { FurtherFolders } from "./further-folders.ts";
import { DTYPE_BITS } from "./shard-header.ts";
import { INDEX_FILE, LONE_FILE } from "./shard-index.ts";
import type { Source, StoreLayout } from "./source.ts";
import { hasShape, type TensorInfo, type TensorNeed } from "./tensor.ts";

const META = "k3-meta";
const TRUNK = "k3-resident/tensors";
const EXPERTS = "k3-experts";

/** A folder that holds both layouts is opened as safetensors, whose headers allow more checks. */
export async function isInstall(folder: string): Promise<boolean> {
  const has = (name: string): Promise<boolean> => exists(join(folder, name));
  return (await has(META)) && !(await has(INDEX_FILE)) && !(await has(LONE_FILE));
}

/** The folder that holds a model's config and tokenizer: `folder` itself, or `k3-meta` in an install of deltafin. */
export async function metadataFolder(folder: string): Promise<string> {
  return (await isInstall(folder)) ? join(folder, META) : folder;
}

export async function openInstall(
  folder: string,
  layout: StoreLayout,
  further: FurtherFolders,
  onWarning?: (message: string) => void,
): Promise<Source> {
  const tensors = await findTrunk(join(folder, TRUNK), layout.tensors);
  const { layers, count } = layout.experts;
  const names = layers.flatMap((layer) => Array.from({ length: count }, (_, expert) => expertFileName(layer, expert)));
  const homes = await listHomes(folder, names, further);

  const experts = new ExpertTable(layout.experts);
  const expertBytes = new Map<number, number>();
  const holders = (index: number, layer: number): ExpertFiles[] =>
    homes.filter(({ sizes }) => sizes[index] === expertBytes.get(layer));
  const missing: string[] = [];
  const wrongSizes = { fatal: new WrongSizes(), spare: new WrongSizes() };
  for (const [rank, layer] of layers.entries()) {
    const parts = partsInFile(layout.experts, layer);
    const byteLength = parts.reduce((sum, part) => sum + part.byteLength, 0);
    expertBytes.set(layer, byteLength);
    for (let index = rank * count; index < (rank + 1) * count; index++) {
      const [first] = holders(index, layer);
      const wrong = homes.find(({ sizes }) => sizes[index] >= 0 && sizes[index] !== byteLength);
      if (wrong) wrongSizes[first ? "spare" : "fatal"].add(wrong.prefix + names[index], byteLength, wrong.sizes[index]);
      if (first) experts.addExpert(parts.map((part) => ({ ...part, path: first.prefix + names[index] })));
      else if (!wrong) missing.push(names[index]);
      for (const { given, sizes } of homes) if (given && sizes[index] === byteLength) further.markUsed(given);
    }
  }

  const problems: string[] = [];
  if (missing.length > 0) {
    problems.push(
      `This deltafin install is incomplete: ${missing.length} of its ${names.length} experts ` +
        `${missing.length === 1 ? "is" : "are"} missing from ${join(folder, EXPERTS)}: ${listSome(missing)}. ` +
        `If it fetches experts on demand, let deltafin download them all. ${further.advice()}`,
    );
  }
  if (wrongSizes.fatal.count > 0) {
    problems.push(`${wrongSizes.fatal} A file that is recoded or cut short cannot be read. Download it as released.`);
  }
  if (problems.length > 0) throw new CheckpointError(problems.join("\n"));
  if (wrongSizes.spare.count > 0) onWarning?.(`${wrongSizes.spare} Using other copies instead.`);

  return {
    tensors,
    experts,
    folders: further.used,
    unusedTensors: [],
    otherCopies(layer, expert) {
      const index = experts.indexOf(layer, expert);
      const [, ...others] = holders(index, layer);
      return others.map(({ prefix }) => ({ path: prefix + names[index], offset: 0 }));
    },
  };
}

/** Expert files of the wrong size: the first, and how many experts have one. */
class WrongSizes {
  count = 0;
  #first = "";

  add(path: string, expectedBytes: number, size: number): void {
    if (this.count++ === 0) this.#first = `Expected ${expectedBytes} bytes in ${path}, found ${size}.`;
  }

  toString(): string {
    return this.#first + (this.count > 1 ? ` ${this.count} experts in all have a file of another size.` : "");
  }
}

/** The folders that hold expert files, the install's own first. */
async function listHomes(folder: string, names: string[], further: FurtherFolders): Promise<ExpertFiles[]> {
  const homes = [await listExpertFiles(join(folder, EXPERTS), names)];
  // One at a time, so that a drive that hangs does not make the others look slow.
  for (const given of further.answering) {
    const found = await further.ask(given, async (onProgress) => {
      const listed: (ExpertFiles | undefined)[] = [];
      for (const subfolder of ["", EXPERTS, further.modelName, join(further.modelName, EXPERTS)]) {
        const files = await listExpertFiles(join(given, subfolder), names, onProgress).catch(() => undefined);
        listed.push(files && { ...files, given });
      }
      return listed;
    });
    homes.push(...(found ?? []));
  }
  const present = homes.filter((home) => home !== undefined);
  return present.filter((home, rank) => present.findIndex(({ realPath }) => realPath === home.realPath) === rank);
}

/** A file holds an expert's parts in the order of their names, as a shard does. The experts of a layer are alike. */
function partsInFile(experts: ExpertLayout, layer: number): Omit<Part, "path">[] {
  const parts = experts.parts(layer, 0).map(({ name, dtypes, shape }) => {
    const bits = DTYPE_BITS.get(dtypes[0]);
    if (typeof shape === "function" || dtypes.length !== 1 || bits === undefined) {
      throw new TypeError(`Expected one type and one shape for ${name}, since an expert's file has no header.`);
    }
    return { name, dtype: dtypes[0], byteLength: bytesOf(shape, bits) };
  });
  return parts.map(({ name, dtype, byteLength }) => {
    const offset = parts.reduce((sum, other) => sum + (other.name < name ? other.byteLength : 0), 0);
    return { offset, byteLength, dtype };
  });
}

async function findTrunk(folder: string, needs: readonly TensorNeed[]): Promise<Map<string, TensorInfo>> {
  const sizes = await Promise.all(needs.map(({ name }) => fileSize(join(folder, name))));
  const missing = needs.filter((_, rank) => sizes[rank] === undefined).map(({ name }) => name);
  if (missing.length > 0) {
    throw new CheckpointError(
      `This deltafin install is incomplete: ${missing.length} of the ${needs.length} trunk tensors that the model ` +
        `needs ${missing.length === 1 ? "is" : "are"} missing from ${folder}: ${listSome(missing)}. ` +
        "Let deltafin download the original trunk; its int8 conversion cannot stand in.",
    );
  }
  return new Map(
    needs.map((need, rank) => [need.name, identify(need, join(folder, need.name), sizes[rank] as number)]),
  );
}

/** Works out the type of a file without a header from its size. */
function identify(need: TensorNeed, path: string, byteLength: number): TensorInfo {
  const { name, shape } = need;
  const types = need.dtypes
    .map((dtype) => ({ dtype, bits: DTYPE_BITS.get(dtype) ?? 0 }))
    .filter(({ bits }) => bits > 0)
    .sort((a, b) => b.bits - a.bits);
  const remedy = "Download it again, and check that config.json belongs to these weights.";
  if (typeof shape === "function") {
    // Where the length is open, the size cannot tell types apart. Such tensors are small and released at full width.
    const { dtype, bits } = types[0];
    const flat = [(byteLength * 8) / bits];
    if (Number.isInteger(flat[0]) && hasShape(flat, shape)) {
      return { name, dtype, shape: flat, path, offset: 0, byteLength };
    }
    throw new CheckpointError(
      `Expected as many ${dtype} values in ${path} as fit the model, found ${byteLength} bytes. ${remedy}`,
    );
  }
  const type = types.find(({ bits }) => bytesOf(shape, bits) === byteLength);
  if (type) return { name, dtype: type.dtype, shape, path, offset: 0, byteLength };
  const expected = types.map(({ dtype, bits }) => `${bytesOf(shape, bits)} bytes (${dtype})`).join(" or ");
  throw new CheckpointError(`Expected ${expected} in ${path}, found ${byteLength}. ${remedy}`);
}

function bytesOf(shape: readonly number[], bits: number): number {
  return shape.reduce((product, size) => product * size, bits) / 8;
}

interface ExpertFiles {
  /** The folder, with a separator at its end. */
  readonly prefix: string;
  readonly realPath: string;
  /** In the order of the names that were asked for; -1 where there is no readable file. */
  readonly sizes: Float64Array;
  /** The further folder that led here. */
  readonly given?: string;
}

/** Half of libuv's default threads, so that a drive that hangs leaves some to the rest of the process. */
const STATS_IN_FLIGHT = 2;

function expertFileName(layer: number, expert: number): string {
  return `L${layer}-E${expert}.bin`;
}

/** Undefined if the folder is absent or has none of the files. */
async function listExpertFiles(
  folder: string,
  names: readonly string[],
  onProgress?: () => void,
): Promise<ExpertFiles | undefined> {
  const entries = await readdir(folder).catch((error) => {
    if (!isAbsence(error)) throw unreadable(folder, error);
  });
  const present = new Set(entries ?? []);
  const waiting = [...names.keys()].filter((index) => present.has(names[index]));
  if (waiting.length === 0) return undefined;

  const prefix = join(folder, sep);
  const sizes = new Float64Array(names.length).fill(-1);
  const readSize = async (index: number): Promise<void> => {
    const status = await stat(prefix + names[index]).catch(() => undefined);
    if (status?.isFile()) sizes[index] = status.size;
    onProgress?.();
  };
  await pMap(waiting, readSize, { concurrency: STATS_IN_FLIGHT });
  return { prefix, realPath: await realpath(folder), sizes };
}
