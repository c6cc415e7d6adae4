import { createCpuBackend } from "@k3-engine/cpu-kernels";
import type { Backend } from "@k3-engine/kernels";
import { onTestFinished } from "vitest";
import type { MemoryPlan } from "../memory/plan.ts";
import { readArchitecture } from "../model-info.ts";
import type { Architecture } from "../models/architecture.ts";
import type { Store } from "../weights/store.ts";
import type { Engine } from "./engine.ts";
import { type EngineOptions, openCheckpoint, startEngine } from "./load-engine.ts";

export { argmax, bits, feed, oracleRoutes, replay, watchReads } from "./feed.test-support.ts";

/** An engine that lasts as long as the running test. It has no cache unless `plan` gives it one. */
export async function testEngine(
  folder: string,
  exact: boolean,
  backend: Backend = createCpuBackend(),
  { plan, ...options }: EngineOptions & { plan?: Partial<MemoryPlan> } = {},
): Promise<Engine & { architecture: Architecture; backend: Backend; store: Store }> {
  const architecture = await readArchitecture(folder);
  const checkpoint = await openCheckpoint(folder, architecture, { exact, ...options });
  const engine = await startEngine(
    checkpoint,
    architecture,
    backend,
    { exact, ...options },
    { cachedExperts: 0, ...plan },
  );
  onTestFinished(async () => {
    await engine[Symbol.asyncDispose]();
    await backend[Symbol.asyncDispose]();
  });
  return Object.assign(engine, { architecture, backend, store: checkpoint.store });
}
