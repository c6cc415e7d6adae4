import { digestOf, EngineStore, metadataFolder, readConfig } from "@k3-engine/expert-store/internal";
import type { Backend } from "@k3-engine/kernels";
import type { ModelInfo } from "./model-info.ts";

/**
 * Raise this with any change to the bits of a state or to their order: in a model's forward pass, the trunk's
 * quantisation or the CPU's kernels. identity.test.ts holds the portable kernels to it.
 */
export const ARITHMETIC_VERSION = 1;

/** The names of a checkpoint at one precision. They follow from its content, and are the same on every machine. */
export interface ModelIdentity {
  /** Of the weights, the config and the precision. */
  readonly fingerprint: string;
  /** Of the weights alone. */
  readonly weights: string;
  /** The weights' name in version 1 of the stored formats, which a fine-tune may share with its base. */
  readonly formerWeights: string | undefined;
}

/** The names of a loaded model. */
export interface Identities extends Pick<ModelIdentity, "fingerprint"> {
  /** Equal for models that give the same logits: the same weights in any folder, precision and kind of backend. */
  readonly identity: string;
  /** `identity` as version 1 of the stored formats has it, which a fine-tune may share with its base. */
  readonly formerIdentity: string | undefined;
}

/** Reads the checkpoint's headers and samples of its weights, and loads nothing. */
export async function identifyModel(
  { folder, layout }: Pick<ModelInfo, "folder" | "layout">,
  { exact = false, drives }: { readonly exact?: boolean; readonly drives?: readonly string[] } = {},
): Promise<ModelIdentity> {
  await using store = await EngineStore.open(folder, { ...layout, drives });
  const fingerprint = fingerprintOf(store.identity, await configOf(folder), exact);
  return { fingerprint, weights: store.identity, formerWeights: store.formerIdentity };
}

export async function identitiesOf(
  checkpoint: string,
  { backend, exact, store }: { readonly backend: Backend; readonly exact: boolean; readonly store: EngineStore },
): Promise<Identities> {
  const config = await configOf(checkpoint);
  const { identity, formerIdentity } = store;
  const withArithmetic = (weights: string): string =>
    digestOf([ARITHMETIC_VERSION, backend.arithmetic ?? backend.name, exact, weights, config], 32);
  return {
    fingerprint: fingerprintOf(identity, config, exact),
    identity: withArithmetic(identity),
    formerIdentity: formerIdentity && !wasMisread(config) ? withArithmetic(formerIdentity) : undefined,
  };
}

/** Whether the release that wrote version 1 may have computed other logits from this config. */
function wasMisread(json: unknown): boolean {
  const config = json as Record<string, unknown>;
  const graniteKeys = ["embedding_multiplier", "residual_multiplier", "logits_scaling"];
  return (
    (!String(config.model_type).startsWith("granite") && graniteKeys.some((key) => (config[key] ?? 1) !== 1)) ||
    (config.model_type === "kimi_linear" && config.norm_topk_prob === false) ||
    Boolean(config.rope_scaling && config.rope_parameters) ||
    "original_max_position_embeddings" in config
  );
}

function fingerprintOf(weights: string, config: unknown, exact: boolean): string {
  return `fp_${exact ? "exact" : "int8"}_${digestOf([weights, config])}`;
}

async function configOf(checkpoint: string): Promise<unknown> {
  return readConfig(await metadataFolder(checkpoint));
}
