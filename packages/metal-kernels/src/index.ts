import { loadNative } from "../../../tools/addon/load.ts";
import type { GpuAddon } from "./gpu/addon.ts";
import { type GpuBackend, openGpuBackend } from "./gpu/backend.ts";
import { readProgram } from "./gpu/program.ts";

export type { GpuBackend };

/** Compiles the kernels for this Mac's GPU. It rejects on other systems, and if Metal cannot run them. */
export async function createMetalBackend(): Promise<GpuBackend> {
  if (process.platform !== "darwin") {
    throw new Error(`Metal needs macOS, and this is ${process.platform}. Use another backend.`);
  }
  const addon = loadNative<GpuAddon>("metal", new URL("..", import.meta.url));
  return openGpuBackend({ kind: "metal", addon, code: readProgram().source });
}
