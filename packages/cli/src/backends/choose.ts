// From --backend to an open backend.
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import type { Backend } from "@k3-engine/kernels";
import type { EngineFlags } from "../flags/engine.ts";
import { warn } from "../io/status.ts";
import { type GpuKind, likelyGpu, openGpu } from "./gpu.ts";
import { type Trial, tryGpu } from "./trial.ts";

export type BackendFlags = Pick<EngineFlags, "backend" | "threads" | "gpuMemory">;

/** What a test replaces. */
interface Gpus {
  readonly likelyGpu: typeof likelyGpu;
  readonly tryGpu: typeof tryGpu;
  openGpu(kind: GpuKind, memoryLimitBytes?: number): Promise<Backend>;
}

const THIS_MACHINE: Gpus = { likelyGpu, tryGpu, openGpu };

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** `auto` takes a GPU only after its self-test. One that is named is taken at the user's word. */
export async function openBackend(
  flags: BackendFlags,
  signal?: AbortSignal,
  gpus: Gpus = THIS_MACHINE,
): Promise<Backend> {
  const { backend: name, gpuMemory } = flags;
  if (name === "metal" || name === "cuda") {
    return gpus.openGpu(name, gpuMemory).catch((cause) => {
      throw new Error(
        `Cannot use the ${name} backend. ${messageOf(cause)}\nTo compute without it, use --backend cpu.`,
        {
          cause,
        },
      );
    });
  }
  const { backend, trial } = await openTested(flags, signal, gpus);
  if (trial?.failure !== undefined) {
    warn(
      `Computing on the CPU, since ${trial.kind} cannot be used. ${trial.failure}\n` +
        "`k3 doctor` prints a report to send us, and --backend cpu skips the attempt.",
    );
  }
  return backend;
}

/** The GPU if there is one and it passes, else the CPU. */
export async function openTested(
  { backend: name, threads, gpuMemory }: BackendFlags,
  signal?: AbortSignal,
  gpus: Gpus = THIS_MACHINE,
): Promise<{ backend: Backend; trial?: Trial }> {
  const kind = name === "auto" ? gpus.likelyGpu() : name;
  if (kind === undefined || kind === "cpu") return { backend: createCpuBackend({ threads }) };
  let trial = await gpus.tryGpu(kind, { memoryLimitBytes: gpuMemory, signal });
  try {
    if (trial.failure === undefined) return { backend: await gpus.openGpu(kind, gpuMemory), trial };
  } catch (error) {
    trial = { ...trial, failure: messageOf(error) };
  }
  return { backend: createCpuBackend({ threads }), trial };
}
