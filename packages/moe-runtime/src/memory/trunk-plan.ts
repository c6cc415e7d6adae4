// Chooses between the plain exact trunk and the packed one. They give the same bits, so only memory decides.
import { MemoryError } from "../errors.ts";
import type { Parts } from "../weights/part.ts";
import type { Footprint } from "./footprint.ts";
import { planFor } from "./gpu-plan.ts";
import type { MemoryPlan, MemoryRequest } from "./plan.ts";

/** The same model, with its trunk laid out as `parts`. */
export function withTrunk(model: Footprint, { layers, output }: Parts): Footprint {
  return { ...model, layerBytes: layers.map((part) => part.byteLength), outputBytes: output.byteLength };
}

export function trunkBytesOf({ layerBytes, outputBytes }: Footprint): number {
  return layerBytes.reduce((sum, bytes) => sum + bytes, outputBytes);
}

/** Packs unless the plain trunk stays where it is computed, and leaves room for all experts that are to be cached. */
export function planPlainOrPacked(plain: Footprint, packed: Footprint, request: MemoryRequest): MemoryPlan {
  if (trunkBytesOf(packed) >= trunkBytesOf(plain)) return planFor(plain, request);
  try {
    const plan = planFor(plain, request);
    const staysInPlace = plan.streamedLayers.length === 0 && !plan.card?.hostLayers.length;
    if (staysInPlace && (request.cacheBytes !== undefined || plan.cachedExperts >= plain.expertCount)) return plan;
  } catch (error) {
    if (!(error instanceof MemoryError)) throw error;
  }
  return { ...planFor(packed, request), isPacked: true };
}
