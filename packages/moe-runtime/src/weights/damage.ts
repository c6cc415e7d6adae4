import { includesByte } from "@k3-engine/io-scheduler/internal";
import { FORMATS } from "@k3-engine/kernels";
import type { HostExpert } from "./model-weights.ts";

/** What an expert's scales have that no sound ones do. A scale is a float32, or one byte of exponent. */
export async function findDamage(expert: HostExpert): Promise<string | undefined> {
  const exponents: Uint8Array[] = [];
  for (const { format, scales } of Object.values(expert)) {
    if (!scales) continue;
    if (FORMATS[format].scales?.bytes === 1) exponents.push(scales);
    else if (!new Float32Array(new Uint8Array(scales).buffer).every(Number.isFinite))
      return "a scale that is not finite";
  }
  // K3's take 0.1 ms, which the event loop cannot spare while experts land.
  const hasNan = exponents.length > 0 && (await includesByte(exponents, 255));
  return hasNan ? "the scale byte 255, which is not a number" : undefined;
}
