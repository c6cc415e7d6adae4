// The GPU packages load only when a GPU is wanted, and need not be installed otherwise.
import { existsSync } from "node:fs";
import type { Backend } from "@k3-engine/kernels";

export type GpuKind = "metal" | "cuda";

/** The driver's device on Linux, and its library under WSL. */
const SIGNS_OF_NVIDIA = ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"];

/** The GPU that this machine seems to have, found without loading a driver. */
export function likelyGpu(): GpuKind | undefined {
  if (process.platform === "darwin") return process.arch === "arm64" ? "metal" : undefined;
  return SIGNS_OF_NVIDIA.some((path) => existsSync(path)) ? "cuda" : undefined;
}

/** Metal has no memory of its own to limit. */
export async function openGpu(
  kind: GpuKind,
  memoryLimitBytes?: number,
): Promise<Backend & { details: readonly string[] }> {
  if (kind === "metal") return (await import("@k3-engine/metal-kernels").catch(notInstalled)).createMetalBackend();
  return (await import("@k3-engine/cuda-kernels").catch(notInstalled)).createCudaBackend({ memoryLimitBytes });

  function notInstalled(cause: NodeJS.ErrnoException): never {
    if (cause.code !== "ERR_MODULE_NOT_FOUND") throw cause;
    throw new Error(`Expected the package @k3-engine/${kind}-kernels, found none. Install it.`, { cause });
  }
}
