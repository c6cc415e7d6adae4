import type { Backend } from "@k3-engine/kernels";
import type { Engine } from "../../packages/moe-runtime/src/engine/engine.ts";
import { openCheckpoint, startEngine } from "../../packages/moe-runtime/src/engine/load-engine.ts";
import type { MemoryPlan } from "../../packages/moe-runtime/src/memory/plan.ts";
import { readArchitecture } from "../../packages/moe-runtime/src/model-info.ts";
import type { Store } from "../../packages/moe-runtime/src/weights/store.ts";

/** A check of a whole model on a backend. It needs no test framework. */
export interface ModelCase {
  readonly name: string;
  /** Resolves to what it measured, or rejects. It leaves the backend open, since a GPU takes a while to open. */
  run(backend: Backend): Promise<string>;
}

export async function openEngine(
  folder: string,
  backend: Backend,
  exact: boolean,
  revise?: Partial<MemoryPlan>,
): Promise<Engine & { store: Store }> {
  const options = { exact, cache: 0, expectedTokens: { prompt: 200, total: 256 } };
  const architecture = await readArchitecture(folder);
  const checkpoint = await openCheckpoint(folder, architecture, options);
  const engine = await startEngine(checkpoint, architecture, backend, options, revise);
  return Object.assign(engine, { store: checkpoint.store });
}

export function pathName(exact: boolean): string {
  return exact ? "exact" : "default";
}
