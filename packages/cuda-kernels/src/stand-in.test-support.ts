// Puts the stand-in for NVIDIA's driver (../native/stand-in) under the real addon, for the rest of this process.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { type GpuBackend, openGpuBackend } from "@k3-engine/gpu-kernels";
import { buildWithEmulator } from "../../gpu-kernels/src/emulated.test-support.ts";

/** The streams, in the order of their creation. */
export const [COMPUTE, UPLOAD] = [0, 1];

/** See native/stand-in/card.h. */
export interface Settings {
  readonly seed?: number;
  readonly eagerStream?: number;
  readonly deafStream?: number;
  readonly failing?: string;
  readonly failure?: number;
}

interface Usage {
  readonly uploadedBytes: number;
  readonly peakBytes: number;
  readonly registrations: number;
}

export interface StandIn {
  configure(settings: Settings): void;
  inspect(): Usage & { problems: string[]; resources: number };
}

const require = createRequire(import.meta.url);

let built: Promise<string> | undefined;

export async function loadStandIn(): Promise<StandIn> {
  const source = fileURLToPath(new URL("../native/stand-in/libcuda.cc", import.meta.url));
  built ??= buildWithEmulator("libcuda.node", [source], ["-Wl,-soname,libcuda.so.1"]);
  return require(await built);
}

/** Runs `body` on a backend of its own, and then fails if the driver was misused or anything was left with it. */
export async function onStandIn(
  { memoryLimitBytes, ...settings }: Settings & { memoryLimitBytes?: number },
  body: (backend: GpuBackend, standIn: StandIn) => Promise<void>,
): Promise<Usage> {
  const standIn = await loadStandIn();
  standIn.configure(settings);
  const addon = require("../build/Release/cuda.node");
  const backend = await openGpuBackend({ kind: "cuda", addon, code: "", memoryLimitBytes });
  try {
    await body(backend, standIn);
  } finally {
    await backend[Symbol.asyncDispose]();
  }
  const { problems, resources, ...usage } = standIn.inspect();
  assert.deepEqual({ problems, resources }, { problems: [], resources: 0 });
  return usage;
}
