import { createCpuBackend } from "@k3-engine/cpu-kernels";
import type { Backend } from "@k3-engine/kernels";
import { onTestFinished } from "vitest";
import type { MemoryPlan } from "../memory/plan.ts";
import { readArchitecture } from "../model-info.ts";
import type { Engine } from "./engine.ts";
import { type EngineOptions, loadEngine } from "./load-engine.ts";

export { argmax, bits, feed, oracleRoutes, replay, watchReads } from "./feed.test-support.ts";

/** An engine that lasts as long as the running test. It has no cache unless `plan` gives it one. */
export async function testEngine(
  folder: string,
  exact: boolean,
  backend: Backend = createCpuBackend(),
  { plan, ...options }: EngineOptions & { plan?: Partial<MemoryPlan> } = {},
): Promise<Engine> {
  const engine = await loadEngine(
    folder,
    await readArchitecture(folder),
    backend,
    { exact, ...options },
    { cachedExperts: 0, ...plan },
  );
  onTestFinished(async () => {
    await engine[Symbol.asyncDispose]();
    await backend[Symbol.asyncDispose]();
  });
  return engine;
}
