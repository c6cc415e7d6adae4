// Gathers the facts, and puts them through the estimate and the advice.

import { readdir } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { CheckpointError } from "@k3-engine/expert-store";
import { downloadFolder, type Examination, examine, metadataFolder } from "@k3-engine/expert-store/internal";
import { rosettaWarning } from "@k3-engine/io-scheduler/internal";
import type { Backend } from "@k3-engine/kernels";
import {
  type BackendName,
  inspectModel,
  type LoadOptions,
  MemoryError,
  type MemoryPlan,
  type ModelInfo,
  type Preview,
  previewModel,
} from "@k3-engine/moe-runtime";
import { architectureToPreview, type LayerTimes, openTested, timeLayers } from "@k3-engine/moe-runtime/internal";
import { expectFolder } from "../drives/folder.ts";
import { type Change, rankChanges, spaceToFind } from "./advice.ts";
import { type BackendFacts, examineBackend } from "./backends.ts";
import { type DriveFacts, DriveList } from "./drives.ts";
import { downloadShares, type Estimate, estimate, type Holder, PROMPT_TOKENS, type Setup } from "./estimate.ts";
import { examineMachine, type MachineFacts } from "./machine.ts";
import { isMemory } from "./traps.ts";

export interface DiagnoseOptions
  extends Pick<
    LoadOptions,
    | "exact"
    | "threads"
    | "gpuMemory"
    | "context"
    | "memory"
    | "cache"
    | "wire"
    | "drives"
    | "trunkCopy"
    | "expectedTokens"
    | "signal"
  > {
  /** What the report calls the model. Default: its folder. */
  readonly name?: string;
  /** Default: `auto`. */
  readonly backend?: BackendName;
  /** Writes no scratch file, and so measures only the drives that hold weights. */
  readonly readOnly?: boolean;
}

interface Subject {
  readonly name: string;
  /** Both are absent for Kimi K3 as released. */
  readonly folder?: string;
  readonly info?: ModelInfo;
  readonly hasWeights: boolean;
}

export interface Diagnosis {
  readonly version: 1;
  readonly model: Pick<Preview, "trunkBytes" | "sequenceBytes" | "tokenBytes" | "experts"> & {
    readonly name: string;
    /** About how much there is to download, and whether the drives have room, if the weights are not here. */
    readonly download?: { readonly bytes: number; readonly fits: boolean };
    readonly checksummedShare?: number;
  };
  readonly machine: MachineFacts;
  readonly drives: readonly DriveFacts[];
  readonly backend: BackendFacts;
  /** One of `plan` and `refusal` is there. */
  readonly memory: { readonly tokens: number; readonly plan?: MemoryPlan; readonly refusal?: string };
  /** Absent without a plan, or without the rate of a drive that is needed. */
  readonly estimate?: Estimate;
  /** First whatever stops the model from running, then what would speed it up, best first. */
  readonly advice: readonly Change[];
  readonly warnings: readonly string[];
}

const REPLY_TOKENS = 256;

/** The folder needs only a config. Without a folder, the model is Kimi K3 as released. */
export async function diagnose(folder?: string, options: DiagnoseOptions = {}): Promise<Diagnosis> {
  for (const drive of options.drives ?? []) await expectFolder(drive);
  using info = folder === undefined ? undefined : await inspectModel(folder, { context: options.context });
  const name = options.name ?? folder ?? "Kimi K3 as released";
  const hasWeights = folder !== undefined && (await holdsWeights(folder));
  const diagnosis = await examineAll({ name, folder, info, hasWeights }, options);
  options.signal?.throwIfAborted();
  return diagnosis;
}

async function holdsWeights(folder: string): Promise<boolean> {
  const isPlaced = (await metadataFolder(folder)) !== folder;
  return isPlaced || (await readdir(folder)).some((name) => name.endsWith(".safetensors"));
}

async function examineAll(subject: Subject, options: DiagnoseOptions): Promise<Diagnosis> {
  const { info } = subject;
  const { exact = false, trunkCopy, signal } = options;
  const warnings = [rosettaWarning() ?? []].flat();
  const obstacles: Change[] = [];

  // The plan counts what this process holds, so it comes before the measurements and their buffers.
  const machine = await examineMachine();
  const chosen = await openTested(options.backend ?? "auto", options);
  await using _backend = chosen.backend;
  const preview = await previewModel(info, { exact, trunkCopy });
  const tokens =
    options.expectedTokens?.total ??
    options.context ??
    Math.min(PROMPT_TOKENS + REPLY_TOKENS, info?.contextLimit ?? Infinity);
  const memory = { tokens, ...(await planOf(preview, options, tokens, chosen.backend)) };
  const isTrunkPacked = memory.plan?.isPacked ?? false;
  const trunkBytes = isTrunkPacked ? preview.packedTrunkBytes : preview.trunkBytes;
  const copyKind = isTrunkPacked ? "packed" : exact ? undefined : "int8";
  if (options.memory !== undefined && options.memory > machine.mostBytes) {
    warnings.push("`memory` is more than the machine can give, so the plan uses what there is.");
  }

  let found: Examination | undefined;
  try {
    const onWarning = (message: string): void => void warnings.push(message);
    if (info && subject.hasWeights)
      found = await examine(info.folder, info.layout, { drives: options.drives, onWarning });
  } catch (error) {
    if (!(error instanceof CheckpointError)) throw error;
    obstacles.push({ kind: "checkpoint", text: error.message });
  }
  signal?.throwIfAborted();
  const experts = { ...preview.experts, bytesEach: found?.expertBytes ?? preview.experts.bytesEach };

  const list = new DriveList(subject.folder, signal, !options.readOnly);
  if (found) {
    for (const drive of found.drives) await list.addExamined(drive, found.expertBytes);
    for (const path of found.emptyFolders) await list.addFolder(path, "empty");
  } else {
    const home = subject.folder === undefined ? await downloadFolder() : dirname(resolve(subject.folder));
    for (const path of options.drives ?? [home]) await list.addFolder(path, "download");
  }
  const distinct = list.drives.filter((drive) => !drive.sameDeviceAs);

  const releasedTrunkBytes = (await previewModel(info, { exact: true })).trunkBytes;
  const releasedBytes = releasedTrunkBytes + preview.tableBytes + experts.layers * experts.perLayer * experts.bytesEach;
  const freeBytes = distinct.map((drive) => drive.freeBytes);
  const shortage = subject.hasWeights ? undefined : spaceToFind(releasedBytes, freeBytes);
  if (shortage) obstacles.push(shortage);
  if (memory.refusal)
    obstacles.push({ kind: "memory", text: "Find the memory that the plan asks for, or ask for less." });

  const trunk = isTrunkPacked && preview.formats.trunk === "bf16" ? "packedBf16" : preview.formats.trunk;
  const isOnGpu = chosen.trial !== undefined && chosen.trial.failure === undefined;
  let backend: BackendFacts;
  let layerTimes: LayerTimes | undefined;
  try {
    backend = await examineBackend(chosen, { ...preview.formats, trunk }, exact, signal);
    const timing = { exact, isPacked: isTrunkPacked, contextTokens: PROMPT_TOKENS, signal };
    if (memory.plan) layerTimes = await timeLayers(architectureToPreview(info), chosen.backend, timing);
  } catch (error) {
    if (!isOnGpu || signal?.aborted) throw error;
    // This is when the report is needed most.
    const onCpu = await examineAll(subject, { ...options, backend: "cpu" });
    const warning = `The GPU passed its self-test and then failed, so the rates and the plan are the CPU's. ${(error as Error).message}`;
    return { ...onCpu, backend: { ...onCpu.backend, gpu: chosen.trial }, warnings: [...onCpu.warnings, warning] };
  }
  if (backend.selfTest.failures.length > 0) {
    obstacles.unshift({ kind: "backend", text: "The kernels give wrong results here. Reinstall k3, or report this." });
  }

  const { plan } = memory;
  const sources = distinct.filter(({ role }) => role !== "empty");
  const holders = holdersOf(sources, releasedBytes);
  let setup: Setup | undefined;
  if (plan && holders) {
    const trunkRates = sources.flatMap((d) => (d.holding?.holdsTrunk === false ? [] : (d.bytesPerSecond ?? [])));
    const inflation = releasedTrunkBytes / trunkBytes;
    const released = { bytesPerSecond: Math.min(...trunkRates), inflation, holdsExperts: true };
    const copy = { folder: preview.trunkCopyFolder, kind: copyKind, trunkBytes };
    const saved = plan.streamedBytes > 0 ? await savedTrunk(copy, list, found?.identity) : undefined;
    setup = {
      ...plan,
      cachedExperts: cachedWhileWriting(plan, experts.bytesEach),
      experts,
      copyKind,
      trunkBytes,
      headBytes: headBytesOf(info, exact),
      drives: holders,
      trunkSource: saved ?? released,
      kernels: backend.kernels,
      layerTimes,
      isOnGpu,
      bus: busOf(plan, trunkBytes, backend),
    };
  }

  const changes =
    setup && plan
      ? rankChanges(setup, {
          budgetBytes: plan.budgetBytes,
          spareBytes: Math.max(0, machine.availableBytes - plan.totalBytes),
          threads: options.threads ?? machine.cores,
          cores: machine.cores,
          emptyDrives: distinct.flatMap(({ role, path, bytesPerSecond, freeBytes, fileSystem }) =>
            role === "empty" && bytesPerSecond && !isMemory(fileSystem) ? [{ path, bytesPerSecond, freeBytes }] : [],
          ),
        })
      : [];
  return {
    version: 1,
    model: {
      name: subject.name,
      trunkBytes,
      sequenceBytes: preview.sequenceBytes,
      tokenBytes: preview.tokenBytes,
      experts,
      download: subject.hasWeights ? undefined : { bytes: releasedBytes, fits: !shortage },
      checksummedShare: found?.checksummedShare,
    },
    machine,
    drives: list.drives,
    backend,
    memory,
    estimate: setup && estimate(setup),
    advice: [...obstacles, ...changes],
    warnings: [...new Set(warnings)],
  };
}

async function planOf(
  preview: Preview,
  { memory, cache, wire, expectedTokens: given }: DiagnoseOptions,
  total: number,
  backend: Backend,
): Promise<Omit<Diagnosis["memory"], "tokens">> {
  try {
    const expectedTokens = given ?? { prompt: Math.min(PROMPT_TOKENS, total), total };
    return { plan: await preview.plan({ memory, cache, wire, expectedTokens, backend }) };
  } catch (error) {
    if (error instanceof MemoryError) return { refusal: error.message };
    throw error;
  }
}

function busOf({ card }: MemoryPlan, trunkBytes: number, { busBytesPerSecond }: BackendFacts): Setup["bus"] {
  if (!card || busBytesPerSecond === undefined) return undefined;
  const hostTrunkBytes = Math.max(0, trunkBytes - card.bytes.trunk);
  return { bytesPerSecond: busBytesPerSecond, hostTrunkBytes, expertsOnGpu: card.cachedExperts };
}

/** While a reply is written, the cache has the memory of a prompt's pass too. */
function cachedWhileWriting({ cachedExperts, spareExperts = 0, bytes }: MemoryPlan, bytesEach: number): number {
  return cachedExperts + (spareExperts && Math.max(0, spareExperts - Math.ceil(bytes.sequences / bytesEach)));
}

function holdersOf(drives: readonly DriveFacts[], downloadBytes: number): Holder[] | undefined {
  const shares = downloadShares(
    downloadBytes,
    drives.map(({ freeBytes }) => freeBytes),
  );
  const holders: Holder[] = [];
  for (const [i, { bytesPerSecond, holding }] of drives.entries()) {
    if (bytesPerSecond === undefined) return undefined;
    holders.push({ bytesPerSecond, ...(holding ?? { share: shares[i], soleShare: shares[i] }) });
  }
  return holders;
}

/** The output head has the shape of the embedding. Without a layout it is K3's, where it is too small to matter. */
function headBytesOf(info: ModelInfo | undefined, exact: boolean): number {
  const shape = info?.layout.tensors.find(({ name }) => info.layout.tables?.includes(name))?.shape;
  return Array.isArray(shape) ? shape[0] * shape[1] * (exact ? 2 : 1) : 0;
}

/** Where a run would stream its copy of the trunk from, if it has saved one or has the room to. */
async function savedTrunk(
  { folder, kind, trunkBytes }: { folder?: string; kind?: string; trunkBytes: number },
  list: DriveList,
  identity: string | undefined,
): Promise<Setup["trunkSource"] | undefined> {
  if (!folder || !kind) return undefined;
  const { bytesPerSecond, freeBytes, sameDeviceAs } = await list.addFolder(folder, "trunkCopy");
  const isSaved = (await readdir(folder).catch(() => [])).some(
    (name) => name.startsWith(`${identity}-`) && name.endsWith(`.${kind}`),
  );
  if (bytesPerSecond === undefined || !(isSaved || trunkBytes <= freeBytes / 2)) return undefined;
  const holdsExperts = list.drives.some(({ path, role }) => path === sameDeviceAs && role !== "empty");
  return { bytesPerSecond, inflation: 1, holdsExperts };
}
