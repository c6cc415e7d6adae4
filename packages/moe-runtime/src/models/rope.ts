import { quote } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { context, LIMITS, only, positive } from "./config.ts";

const theta = { rope_theta: positive.default(10_000), partial_rotary_factor: only(1) };

const yarn = z.object({
  rope_type: z.literal("yarn"),
  ...theta,
  rope_theta: z.number().gt(1).default(10_000),
  factor: positive,
  original_max_position_embeddings: context,
  beta_fast: z.number().nonnegative().nullish(),
  beta_slow: z.number().nonnegative().nullish(),
  truncate: z.boolean().default(true),
  attention_factor: positive.nullish(),
  mscale: z.number().nonnegative().nullish(),
  mscale_all_dim: z.number().nonnegative().nullish(),
});

export const ropeConfig = z.discriminatedUnion(
  "rope_type",
  [
    z.object({ rope_type: z.literal("default"), ...theta }),
    z.object({ rope_type: z.literal("linear"), ...theta, factor: positive }),
    z.object({
      rope_type: z.literal("llama3"),
      ...theta,
      factor: positive,
      low_freq_factor: positive,
      high_freq_factor: positive,
      original_max_position_embeddings: context,
    }),
    yarn,
  ],
  { error: ({ input }) => `expected default, linear, llama3 or yarn scaling, found ${quote(input)}` },
);

type Rope = z.infer<typeof ropeConfig>;

/** Gathers the keys of `ropeConfig` from the places where configs keep them, with transformers' precedence. */
export function ropeParametersOf(config: Record<string, unknown>): unknown {
  const hasScaling = Object.keys(config.rope_scaling ?? {}).length > 0;
  const given = (hasScaling ? config.rope_scaling : config.rope_parameters) ?? {};
  const rope = z.looseObject({}).safeParse(given).data;
  if (!rope) return given;
  // Settings for each type of layer would otherwise pass for no settings at all.
  const isNested = "full_attention" in rope || "sliding_attention" in rope;
  return {
    rope_type: isNested ? undefined : (rope.type ?? "default"),
    rope_theta: config.rope_theta,
    ...rope,
    original_max_position_embeddings:
      config.original_max_position_embeddings ??
      rope.original_max_position_embeddings ??
      config.max_position_embeddings,
  };
}

/** The angle per position of each pair of channels. They are rounded to float32 where PyTorch rounds them. */
export function ropeFrequencies(rope: Rope, headWidth: number): Float32Array {
  return Float32Array.from({ length: headWidth / 2 }, (_, pair) => {
    const frequency = Math.fround(1 / Math.fround(rope.rope_theta ** Math.fround((2 * pair) / headWidth)));
    if (rope.rope_type === "default") return frequency;
    if (rope.rope_type === "linear") return frequency / rope.factor;
    const share = rope.rope_type === "yarn" ? yarnShare(rope, pair, headWidth) : llama3Share(rope, frequency);
    const kept = Math.min(1, Math.max(0, share));
    return frequency * (kept + (1 - kept) / rope.factor);
  });
}

/** Llama 3 slows the channels that rotate only a few times in its original context, and keeps the fast ones. */
function llama3Share(rope: Extract<Rope, { rope_type: "llama3" }>, frequency: number): number {
  const rotations = (rope.original_max_position_embeddings * frequency) / (2 * Math.PI);
  return (rotations - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor);
}

/** YaRN does the same, but blends by a pair's number, between the pairs that rotate `beta_fast` and `beta_slow` times. */
function yarnShare(rope: z.infer<typeof yarn>, pair: number, headWidth: number): number {
  const [fast, slow] = [rope.beta_fast || 32, rope.beta_slow || 1].map((rotations) => {
    const frequency = (2 * Math.PI * rotations) / rope.original_max_position_embeddings;
    return (-Math.log(frequency) / Math.log(rope.rope_theta)) * (headWidth / 2);
  });
  const first = Math.max(0, rope.truncate ? Math.floor(fast) : fast);
  const last = Math.min(headWidth - 1, rope.truncate ? Math.ceil(slow) : slow);
  return 1 - (pair - first) / (last - first || 0.001);
}

/** YaRN also lengthens queries and keys, by this factor. */
export function ropeMagnitude(rope: Rope): number {
  if (rope.rope_type !== "yarn") return 1;
  const magnitude = (weight: number): number => 1 + 0.1 * weight * Math.log(Math.max(1, rope.factor));
  const { attention_factor: given, mscale, mscale_all_dim: allChannels } = rope;
  return given ?? (mscale && allChannels ? magnitude(mscale) / magnitude(allChannels) : magnitude(1));
}

/** Users switch YaRN on to get a longer context, and leave `max_position_embeddings` as it was. */
export function ropeContext(rope: Rope, configured: number): number {
  const stretched = rope.rope_type === "yarn" ? Math.floor(rope.factor * rope.original_max_position_embeddings) : 0;
  return Math.min(LIMITS.context, Math.max(configured, stretched));
}

/** A row for each position: the cosines, then the sines. */
export function ropeTable(positions: readonly number[], frequencies: Float32Array, magnitude: number): Float32Array {
  const pairs = frequencies.length;
  const table = new Float32Array(positions.length * 2 * pairs);
  for (const [row, position] of positions.entries()) {
    for (let pair = 0; pair < pairs; pair++) {
      const angle = Math.fround(position * frequencies[pair]);
      table[2 * row * pairs + pair] = magnitude * Math.cos(angle);
      table[(2 * row + 1) * pairs + pair] = magnitude * Math.sin(angle);
    }
  }
  return table;
}
