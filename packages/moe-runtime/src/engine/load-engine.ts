// Opens a checkpoint, plans the memory and loads the trunk.
import type { StoreLayout } from "@k3-engine/expert-store";
import { EngineStore } from "@k3-engine/expert-store/internal";
import { Trace } from "@k3-engine/io-scheduler/instruments";
import type { Backend } from "@k3-engine/kernels";
import { HostMemory } from "../compute/host-memory.ts";
import type { LoadOptions } from "../load-options.ts";
import { planFor } from "../memory/card-plan.ts";
import { announceEngine } from "../memory/engines.ts";
import { footprintOf } from "../memory/footprint.ts";
import type { MemoryPlan } from "../memory/plan.ts";
import { PressureWatcher } from "../memory/pressure.ts";
import { type MemoryOptions, wishesOf } from "../memory/wishes.ts";
import type { Architecture } from "../models/architecture.ts";
import { layoutOf } from "../weights/model-weights.ts";
import { type Part, partsOf } from "../weights/part.ts";
import type { Store } from "../weights/store.ts";
import { TrunkMemory } from "../weights/trunk.ts";
import { copyFolderOf, TrunkCopy } from "../weights/trunk-copy.ts";
import { refuseUnusedWeights } from "../weights/unused.ts";
import { Engine } from "./engine.ts";
import { ExpertSupply } from "./supply.ts";
import { openTables } from "./tables.ts";
import { TowerRunner } from "./tower-runner.ts";

export type EngineOptions = MemoryOptions &
  Pick<LoadOptions, "exact" | "drives" | "trunkCopy" | "signal" | "trace" | "onPlan" | "onProgress">;

/** Where an engine's weights come from. */
export interface Checkpoint {
  readonly store: Store;
  openTower?(layout: StoreLayout): Promise<EngineStore>;
  openCopy?(parts: Part[]): Promise<TrunkCopy | undefined>;
}

/** `revise` lets tests and benchmarks run a plan that no budget would give. */
export async function loadEngine(
  folder: string,
  architecture: Architecture,
  backend: Backend,
  options: EngineOptions,
  revise: Partial<MemoryPlan> = {},
): Promise<Engine> {
  return startEngine(await openCheckpoint(folder, architecture, options), architecture, backend, options, revise);
}

export async function openCheckpoint(
  folder: string,
  architecture: Architecture,
  options: EngineOptions,
): Promise<Checkpoint> {
  const { exact = false, drives, onWarning = (): void => {} } = options;
  const copyFolder = copyFolderOf(architecture, exact, options.trunkCopy);
  const ownFolder = copyFolder && (await TrunkCopy.prepare(copyFolder, onWarning)) ? copyFolder : undefined;
  const store = await openChecked(folder, { ...layoutOf(architecture), drives, ownFolder, onWarning });
  const openCopy = ownFolder ? (parts: Part[]) => TrunkCopy.open(ownFolder, parts, store, onWarning) : undefined;
  // The text model's store has said all that there is to say of the folder and its drives.
  return { store, openCopy, openTower: (layout) => openChecked(folder, { ...layout, drives, mayBeEmpty: true }) };
}

async function openChecked(folder: string, options: Parameters<typeof EngineStore.open>[1]): Promise<EngineStore> {
  const store = await EngineStore.open(folder, options);
  try {
    refuseUnusedWeights(folder, options, store.unusedTensors);
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** Takes the store over: it is disposed of with the engine, or at once if loading fails. */
export async function startEngine(
  { store, openCopy, openTower }: Checkpoint,
  architecture: Architecture,
  backend: Backend,
  options: EngineOptions,
  revise: Partial<MemoryPlan> = {},
): Promise<Engine> {
  const { exact = false, signal } = options;
  const held: Disposable[] = [];
  let trace: Trace | undefined;
  const spec = architecture.tower;
  const tower = typeof spec === "object" && openTower ? new TowerRunner(spec, backend, openTower) : undefined;
  async function close(): Promise<void> {
    for (const resource of held.splice(0)) resource[Symbol.dispose]();
    await tower?.[Symbol.asyncDispose]();
    await store[Symbol.asyncDispose]();
    trace?.close();
  }

  try {
    const readTables = await openTables(store, architecture.tables);
    const parts = partsOf(architecture, exact, (name) => store.tensor(name).dtype);
    const footprint = await footprintOf(architecture, parts, store.expertBytes);
    const plan = {
      ...planFor(footprint, await wishesOf(footprint, options, architecture.contextLimit, backend)),
      ...revise,
    };
    held.push(await announceEngine(plan.totalBytes));
    options.onPlan?.(plan);

    trace = options.trace && new Trace(store.scheduler, options.trace);
    const host = new HostMemory(backend);
    store.onBufferDropped((buffer) => host.forget(buffer));
    const copy = await openCopy?.([...parts.layers, parts.output]);
    const trunk = new TrunkMemory(parts, plan, { store, backend, host, copy });
    const supply = new ExpertSupply(architecture.experts, plan, store, host, trace);
    held.push(trunk, supply);
    const startMs = performance.now();
    await trunk.load(signal, options.onProgress);
    store.releaseIdleBuffers();
    if (plan.wired === "experts") await supply.wire();
    held.unshift(new PressureWatcher(plan, (bytes) => supply.yield(bytes), options.onWarning));
    trace?.span("load", startMs, performance.now());
    return new Engine({
      architecture,
      backend,
      exact,
      store,
      footprint,
      plan,
      trunk,
      supply,
      tower,
      readTables,
      trace,
      close,
    });
  } catch (error) {
    await close();
    throw error;
  }
}
