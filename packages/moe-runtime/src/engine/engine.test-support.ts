import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { type Backend, type Memory, weightBytes } from "@k3-engine/kernels";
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

/** The CPU backend, posing as a GPU. It counts what is allocated on it, and the bytes that would cross the bus to it. */
export function asGpu(gpuBytes: number): Backend & { counts: Record<"onGpu" | "wrapped", number>; busBytes: number } {
  const cpu = createCpuBackend();
  const counts = { onGpu: 0, wrapped: 0 };
  const wrapped = new WeakSet<Memory>();
  const counted = (memory: Memory, key: keyof typeof counts): Memory => {
    const { free } = memory;
    counts[key] += memory.byteLength;
    if (key === "wrapped") wrapped.add(memory);
    memory.free = (): void => {
      counts[key] -= memory.byteLength;
      free();
    };
    return memory;
  };
  return {
    counts,
    busBytes: 0,
    name: "card",
    card: { freeBytes: gpuBytes, allocateOnHost: (bytes) => cpu.allocate(bytes) },
    allocate: (bytes) => counted(cpu.allocate(bytes), "onGpu"),
    wrap: (buffer) => counted(cpu.wrap(buffer), "wrapped"),
    run(ops, options) {
      for (const op of ops) {
        if (op.kind === "copy" && wrapped.has(op.x.memory)) this.busBytes += 4 * op.x.columns;
        if (op.kind !== "expert" || !wrapped.has(op.gate.values.memory)) continue;
        this.busBytes += 3 * weightBytes(op.gate.format, op.gate.rows, op.gate.columns).values;
      }
      return cpu.run(ops, options);
    },
    [Symbol.asyncDispose]: () => cpu[Symbol.asyncDispose](),
  };
}
