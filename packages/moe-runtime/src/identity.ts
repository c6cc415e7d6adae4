import { createHash } from "node:crypto";
import { EngineStore, metadataFolder, readConfig } from "@k3-engine/expert-store/internal";
import type { EngineParts } from "./pass/engine.ts";

/**
 * Raise this with any change to the bits of a state or to their order: in a model's forward pass, the trunk's
 * quantisation, the CPU's kernels or a GPU's lowering. identity.test.ts holds the portable kernels to it.
 */
export const ARITHMETIC_VERSION = 1;

/** A digest of all that decides a model's logits. The weights are known by samples. */
export async function identityOf(checkpoint: string, { backend, exact, store }: EngineParts): Promise<string> {
  const config = await readConfig(await metadataFolder(checkpoint));
  const weights = store instanceof EngineStore ? store.identity : null;
  const facts = [ARITHMETIC_VERSION, backend.arithmetic ?? backend.name, exact, weights, config];
  return createHash("sha256").update(JSON.stringify(facts)).digest("hex").slice(0, 32);
}
