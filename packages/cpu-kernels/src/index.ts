import type { Backend } from "@k3-engine/kernels";
import { type Instructions, loadAddon } from "./addon.ts";
import { CpuBackend } from "./backend.ts";
import { defaultThreads } from "./cores.ts";

export type { Instructions };

export interface CpuBackendOptions {
  /** Threads that compute. Default: a Mac's performance cores, and elsewhere `os.availableParallelism()`. */
  readonly threads?: number;
  /** Default: the best that this CPU has. */
  readonly instructions?: Instructions;
}

const MAX_THREADS = 1024;

/** The instruction sets that this CPU can run, best first. The last is always `portable`. */
export function supportedInstructions(): Instructions[] {
  return loadAddon().supportedInstructions();
}

/** A backend that computes on native threads of its own. It does not keep an idle process alive. */
export function createCpuBackend(options: CpuBackendOptions = {}): Backend {
  const supported = supportedInstructions();
  const { threads = Math.min(defaultThreads(), MAX_THREADS), instructions = supported[0] } = options;
  if (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS) {
    throw new RangeError(`Expected threads to be a whole number from 1 to ${MAX_THREADS}, found ${threads}.`);
  }
  if (!supported.includes(instructions)) {
    throw new RangeError(`Expected instructions that this CPU has (${supported.join(", ")}), found ${instructions}.`);
  }
  return new CpuBackend(loadAddon(), instructions, threads);
}
