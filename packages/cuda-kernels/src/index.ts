import { fileURLToPath } from "node:url";
import { type GpuAddon, type GpuBackend, openGpuBackend, readProgram } from "@k3-engine/gpu-kernels";
import { loadNative } from "../../../tools/addon/load.ts";
import { readCompiled } from "./compiled.ts";

export type { GpuBackend };

export interface CudaBackendOptions {
  /** The most that the backend takes of the GPU's memory, its own buffers included. By default, what is free. */
  readonly memoryLimitBytes?: number;
}

interface CudaAddon extends GpuAddon {
  /** Throws unless there is a driver, and a GPU. */
  checkDevice(): void;
}

/** Opens the first NVIDIA GPU. Rejects if the driver, the GPU or the compiled kernels are missing, and says which. */
export async function createCudaBackend({ memoryLimitBytes }: CudaBackendOptions = {}): Promise<GpuBackend> {
  if (memoryLimitBytes !== undefined && !(Number.isSafeInteger(memoryLimitBytes) && memoryLimitBytes > 0)) {
    throw new RangeError(`Expected memoryLimitBytes to be a whole number above 0, found ${memoryLimitBytes}.`);
  }
  if (process.platform !== "linux") {
    throw new Error(`CUDA needs NVIDIA's driver for Linux, and this is ${process.platform}. Use another backend.`);
  }
  const build = fileURLToPath(new URL("../build", import.meta.url));
  const addon = loadNative<CudaAddon>("cuda", new URL("..", import.meta.url));
  let code: Uint8Array;
  try {
    code = readCompiled(build, readProgram().source);
  } catch (error) {
    // Nobody should be sent to install a compiler for a GPU that is not there.
    addon.checkDevice();
    throw error;
  }
  return openGpuBackend({ kind: "cuda", addon, code, memoryLimitBytes });
}
