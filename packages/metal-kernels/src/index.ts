import { type GpuAddon, type GpuBackend, openGpuBackend, readProgram } from "@k3-engine/gpu-kernels";
import { loadNative } from "../../../tools/addon/load.ts";

export type { GpuBackend };

/** Compiles the kernels for this Mac's GPU. It rejects on other systems, and if Metal cannot run them. */
export async function createMetalBackend(): Promise<GpuBackend> {
  if (process.platform !== "darwin") {
    throw new Error(`Metal needs macOS, and this is ${process.platform}. Use another backend.`);
  }
  const addon = loadNative<GpuAddon>("metal", new URL("..", import.meta.url));
  return openGpuBackend({ kind: "metal", addon, code: readProgram().source });
}
