// From a backend's name to an open backend.

import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { messageOf } from "@k3-engine/expert-store/internal";
import { rosettaWarning } from "@k3-engine/io-scheduler/internal";
import type { Backend } from "@k3-engine/kernels";
import { type GpuKind, likelyGpu, openGpu } from "./gpu.ts";
import { type Trial, tryGpu } from "./trial.ts";

export type BackendName = "auto" | "cpu" | GpuKind;

export interface BackendOptions {
  /** The CPU's compute threads. Default: one for each core. */
  readonly threads?: number;
  /** The most bytes of an NVIDIA GPU's memory to use. Default: what is free. */
  readonly gpuMemory?: number;
  readonly signal?: AbortSignal;
  onWarning?(message: string): void;
}

/** What a test replaces. */
interface Gpus {
  readonly likelyGpu: typeof likelyGpu;
  readonly tryGpu: typeof tryGpu;
  openGpu(kind: GpuKind, memoryLimitBytes?: number): Promise<Backend>;
}

const THIS_MACHINE: Gpus = { likelyGpu, tryGpu, openGpu };

/** `auto` takes a GPU only after its self-test. One that is named is opened without. */
export function openBackend(name: BackendName, options: BackendOptions = {}): Promise<Backend> {
  const rosetta = rosettaWarning();
  if (rosetta) options.onWarning?.(rosetta);
  return chooseBackend(name, options, THIS_MACHINE);
}

export async function chooseBackend(name: BackendName, options: BackendOptions, gpus: Gpus): Promise<Backend> {
  if (name === "metal" || name === "cuda") {
    return gpus.openGpu(name, options.gpuMemory).catch((cause) => {
      const remedy = 'To compute without it, use `backend: "cpu"`.';
      throw new Error(`Cannot use the ${name} backend. ${messageOf(cause)}\n${remedy}`, { cause });
    });
  }
  const { backend, trial } = await openTested(name, options, gpus);
  if (trial?.failure !== undefined) {
    options.onWarning?.(
      `Computing on the CPU, since ${trial.kind} cannot be used. ${trial.failure}\n` +
        '`k3 doctor` prints a report to send us, and `backend: "cpu"` skips the attempt.',
    );
  }
  return backend;
}

/** The GPU if there is one and it passes, else the CPU. */
export async function openTested(
  name: BackendName,
  { threads, gpuMemory, signal }: BackendOptions,
  gpus: Gpus = THIS_MACHINE,
): Promise<{ backend: Backend; trial?: Trial }> {
  if (!["auto", "cpu", "metal", "cuda"].includes(name)) {
    throw new RangeError(`Expected \`backend\` to be auto, cpu, metal or cuda, got ${name}.`);
  }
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
