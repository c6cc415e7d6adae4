import { createCpuBackend } from "@k3-engine/cpu-kernels";
import type { Backend } from "@k3-engine/kernels";
import { onTestFinished } from "vitest";
import type { MemoryPlan } from "../memory/plan.ts";
import { readArchitecture } from "../model-info.ts";
import type { Engine, PassOptions } from "./engine.ts";
import { type EngineOptions, loadEngine } from "./load-engine.ts";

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

/** Feeds a new sequence a pass per piece, and returns the logits of every position. */
export async function feed(engine: Engine, pieces: number[][], options?: PassOptions): Promise<Float32Array[]> {
  using sequence = engine.createSequence();
  const rows: Float32Array[] = [];
  for (const tokens of pieces)
    rows.push(...(await engine.pass([{ sequence, tokens, logitRows: tokens.length }], options)));
  return rows;
}

/** Equal only where every bit is. */
export function bits(rows: readonly Float32Array[]): string[] {
  return rows.map((row) => Buffer.from(row.buffer, row.byteOffset, row.byteLength).toString("base64"));
}
