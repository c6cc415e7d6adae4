// What a checkpoint says of its vision tower, and the weights that follow from it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { StoreLayout } from "@k3-engine/expert-store";
import { readConfig } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { type PixelConfig, pixelConfig } from "../images/preprocess.ts";
import { Matrix, Vector, weightsIn } from "../weights/spec.ts";
import { count, layerCount, only, positive, whole, width } from "./config.ts";

const PIXELS_FILE = "preprocessor_config.json";
export const NO_PIXELS_FILE: string = `it has no ${PIXELS_FILE}, which its vision tower needs. Run \`k3 pull\` again, or add that file`;

const visionConfig = z
  .object({
    patch_size: count,
    init_pos_emb_height: whole(1, 256),
    init_pos_emb_width: whole(1, 256),
    vt_hidden_size: width,
    vt_intermediate_size: width,
    qkv_hidden_size: width,
    vt_num_attention_heads: count,
    vt_num_hidden_layers: layerCount,
    text_hidden_size: width,
    projector_ln_eps: positive,
    merge_kernel_size: z.tuple([z.literal(2), z.literal(2)]),
    merge_type: only("sd2_tpool"),
    pos_emb_type: only("divided_fixed"),
    pos_emb_interpolation_mode: z.literal("bilinear"),
    norm_type: z.literal("rmsnorm"),
    mlp_type: only("mlp2"),
    activation_func: only("gelu_pytorch_tanh"),
    mm_projector_type: z.literal("patchmergerv2"),
    projector_hidden_act: only("gelu"),
    attn_bias: only(false),
    linear_bias: only(false),
    patch_embed_proj_bias: only(false),
  })
  .refine((config) => config.qkv_hidden_size % (4 * config.vt_num_attention_heads) === 0, {
    path: ["qkv_hidden_size"],
    error: "expected a multiple of 4 for each head",
  });

const files = z.object({
  vision_config: visionConfig,
  media_placeholder_token_id: z.int(),
  media_proc_cfg: pixelConfig,
});

export type BlockSpec = Record<"norm0" | "norm1", Vector> & Record<"wqkv" | "wo" | "fc0" | "fc1", Matrix>;
export type ProjectorSpec = Record<"final_layernorm" | "post_norm", Vector> & Record<"proj0" | "proj2", Matrix>;

export interface Tower {
  readonly config: z.infer<typeof visionConfig>;
  readonly pixels: PixelConfig;
  /** The token whose embedding an image's rows replace. */
  readonly placeholder: number;
  /** The host reads these. */
  readonly input: Record<"proj" | "pos_emb", Vector>;
  readonly layers: readonly BlockSpec[];
  readonly output: ProjectorSpec;
}

/** The tower of the checkpoint in `folder`, or why it can take no images. Text runs either way. */
export async function readTower(folder: string, config: unknown, hidden: number): Promise<Tower | string> {
  const { model_type: type, vision_config } = config as Record<string, unknown>;
  if (!vision_config) return `it is a ${type} model, which has no vision tower. Send text, or use Kimi K3`;
  if (!String(type).startsWith("kimi_k3"))
    return `k3 does not run the vision tower of ${type} models. Send text, or use Kimi K3`;
  if (!existsSync(join(folder, PIXELS_FILE))) return NO_PIXELS_FILE;
  try {
    return towerOf({ ...(config as object), ...Object(await readConfig(folder, PIXELS_FILE)) }, hidden);
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const problem = issue ? `${issue.path.join(".")}: ${issue.message}` : (error as Error).message;
    return `its config.json and ${PIXELS_FILE} describe a vision tower that k3 cannot run (${problem}). Use the released files`;
  }
}

/** `keys` are those of both files. */
export function towerOf(keys: unknown, hidden: number): Tower {
  const { vision_config: config, media_proc_cfg: pixels, media_placeholder_token_id: placeholder } = files.parse(keys);
  const { vt_hidden_size: channels, qkv_hidden_size: qkv, vt_intermediate_size: inner, patch_size: patch } = config;
  if (config.text_hidden_size !== hidden) throw new Error(`text_hidden_size: expected ${hidden}`);
  if (pixels.patch_size !== patch) throw new Error("patch_size: expected the same in both");
  const matrix = (name: string, rows: number, columns: number): Matrix => new Matrix(`${name}.weight`, rows, columns);
  const vector = (name: string, ...shape: number[]): Vector => new Vector(`${name}.weight`, shape);
  const block = (prefix: string): BlockSpec => ({
    norm0: vector(`${prefix}.norm0`, channels),
    wqkv: matrix(`${prefix}.wqkv`, 3 * qkv, channels),
    wo: matrix(`${prefix}.wo`, channels, qkv),
    norm1: vector(`${prefix}.norm1`, channels),
    fc0: matrix(`${prefix}.mlp.fc0`, inner, channels),
    fc1: matrix(`${prefix}.mlp.fc1`, channels, inner),
  });
  return {
    config,
    pixels,
    placeholder,
    input: {
      proj: vector("vision_tower.patch_embed.proj", channels, 3, patch, patch),
      pos_emb: vector(
        "vision_tower.patch_embed.pos_emb",
        config.init_pos_emb_height,
        config.init_pos_emb_width,
        channels,
      ),
    },
    layers: Array.from({ length: config.vt_num_hidden_layers }, (_, i) => block(`vision_tower.encoder.blocks.${i}`)),
    output: {
      final_layernorm: vector("vision_tower.encoder.final_layernorm", channels),
      proj0: matrix("mm_projector.proj.0", 4 * channels, 4 * channels),
      proj2: matrix("mm_projector.proj.2", hidden, 4 * channels),
      post_norm: vector("mm_projector.post_norm", hidden),
    },
  };
}

/** A store of its own: the text model's checksums, copies and saved states then do not depend on the tower. */
export function towerLayout({ input, layers, output }: Tower): StoreLayout {
  return {
    tensors: weightsIn([input, layers, output]).flatMap((spec) => spec.needs),
    experts: { layers: [], count: 0, parts: () => [] },
  };
}
