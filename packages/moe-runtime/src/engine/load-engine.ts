// Opens a checkpoint, plans the memory and loads the trunk.
import type { StoreLayout } from "@k3-engine/expert-store";
import { EngineStore } from "@k3-engine/expert-store/internal";
import { Trace } from "@k3-engine/io-scheduler/instruments";
import type { Backend } from "@k3-engine/kernels";
import { HostMemory } from "../compute/host-memory.ts";
import type { LoadOptions } from "../load-options.ts";
import { announceEngine } from "../memory/engines.ts";
import { footprintOf } from "../memory/footprint.ts";
import { expertBufferBytes, type MemoryPlan } from "../memory/plan.ts";
import { PressureWatcher } from "../memory/pressure.ts";
import { type MemoryOptions, memoryRequestOf } from "../memory/request.ts";
import { planPlainOrPacked, withTrunk } from "../memory/trunk-plan.ts";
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
  readonly copies?: {
    readUnpackable(): Promise<string[]>;
    open(parts: Part[], unpackable?: ReadonlySet<string>): Promise<TrunkCopy | undefined>;
  };
}

export async function openCheckpoint(
  folder: string,
  architecture: Architecture,
  options: EngineOptions,
): Promise<Checkpoint & { store: EngineStore }> {
  const { exact = false, drives, onWarning = (): void => {} } = options;
  const copyFolder = copyFolderOf(architecture, options.trunkCopy);
  const kind = exact ? "packed" : "int8";
  const ownFolder = copyFolder && (await TrunkCopy.prepare(copyFolder, kind, onWarning)) ? copyFolder : undefined;
  const store = await openChecked(folder, { ...layoutOf(architecture), drives, ownFolder, onWarning });
  const copies: Checkpoint["copies"] = ownFolder
    ? {
        readUnpackable: () => TrunkCopy.readUnpackable(ownFolder, store),
        open: (parts, unpackable) => TrunkCopy.open(ownFolder, parts, store, onWarning, unpackable),
      }
    : undefined;
  // The text model's store has said all that there is to say of the folder and its drives.
  return { store, copies, openTower: (layout) => openChecked(folder, { ...layout, drives, mayBeEmpty: true }) };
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

/**
 * Takes the store over: it is disposed of with the engine, or at once if loading fails. `revise` lets tests and
 * benchmarks run a plan that no budget would give.
 */
export async function startEngine(
  { store, copies, openTower }: Checkpoint,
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
  function release(): void {
    for (const resource of held.splice(0)) resource[Symbol.dispose]();
  }
  async function close(): Promise<void> {
    release();
    await tower?.[Symbol.asyncDispose]();
    await store[Symbol.asyncDispose]();
    trace?.close();
  }

  try {
    const readTables = await openTables(store, architecture.tables);
    const dtypeOf = (name: string): string => store.tensor(name).dtype;
    const plainParts = partsOf(architecture, exact, dtypeOf);
    const plain = await footprintOf(architecture, plainParts, store.expertBytes);
    const request = await memoryRequestOf(plain, options, architecture.contextLimit, backend);
    const unpackable = new Set(exact ? await copies?.readUnpackable() : []);
    trace = options.trace && new Trace(store.scheduler, options.trace);
    const host = new HostMemory(backend);
    store.onBufferDropped = (buffer) => host.forget(buffer);
    const startMs = performance.now();

    // Only packing shows which matrices must stay plain. If it finds any, memory is planned again for them.
    for (;;) {
      const packedParts = exact ? partsOf(architecture, exact, dtypeOf, unpackable) : plainParts;
      const plan = { ...planPlainOrPacked(plain, withTrunk(plain, packedParts), request), ...revise };
      const parts = plan.isPacked ? packedParts : plainParts;
      held.push(await announceEngine(plan.totalBytes));
      options.onPlan?.(plan);

      const all = [...parts.layers, parts.output];
      const copy = exact && !plan.isPacked ? undefined : await copies?.open(all, exact ? unpackable : undefined);
      const trunk = new TrunkMemory(parts, plan, { store, backend, host, copy });
      held.push(trunk);
      const failed = await trunk.load(signal, options.onProgress);
      if (failed.length > 0) {
        for (const name of failed) unpackable.add(name);
        release();
        continue;
      }
      const supply = new ExpertSupply(architecture.experts, plan, store, host, trace);
      held.push(supply);
      store.releaseIdleBuffers();
      if (plan.wired === "experts") await supply.cache.wire();
      const cacheBytes = plan.bytes.cache + (plan.spareExperts ?? 0) * expertBufferBytes(store);
      held.unshift(
        new PressureWatcher({ ...plan, cacheBytes }, (bytes) => supply.cache.yield(bytes), options.onWarning),
      );
      trace?.span("load", startMs, performance.now());
      const footprint = withTrunk(plain, parts);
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
    }
  } catch (error) {
    await close();
    throw error;
  }
}
