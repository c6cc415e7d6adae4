import { type EmulatorOptions, loadEmulatedAddon } from "./emulator/build.test-support.ts";
import { type GpuBackend, openGpuBackend } from "./index.ts";

export { buildWithEmulator } from "./emulator/build.test-support.ts";

/** The GPU backend on the emulator. With `memoryLimitBytes` it poses as a discrete GPU that has that much memory. */
export async function createEmulatedBackend({
  memoryLimitBytes,
  ...options
}: EmulatorOptions & { memoryLimitBytes?: number } = {}): Promise<GpuBackend> {
  const addon = await loadEmulatedAddon(options);
  return openGpuBackend({ kind: memoryLimitBytes ? "cuda" : "metal", addon, code: "", memoryLimitBytes });
}
