import { quote } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { context, only, positive } from "./config.ts";

const theta = { rope_theta: positive.default(10_000), partial_rotary_factor: only(1) };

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
  ],
  { error: ({ input }) => `expected default, linear or llama3 scaling, found ${quote(input)}` },
);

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
export function ropeFrequencies(rope: z.infer<typeof ropeConfig>, headWidth: number): Float32Array {
  return Float32Array.from({ length: headWidth / 2 }, (_, pair) => {
    const frequency = Math.fround(1 / Math.fround(rope.rope_theta ** Math.fround((2 * pair) / headWidth)));
    if (rope.rope_type === "default") return frequency;
    if (rope.rope_type === "linear") return frequency / rope.factor;
    // Llama 3 slows the channels that turn only a few times in its original context, and leaves the fast ones.
    const rotations = (rope.original_max_position_embeddings * frequency) / (2 * Math.PI);
    const kept = Math.min(
      1,
      Math.max(0, (rotations - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)),
    );
    return frequency * (kept + (1 - kept) / rope.factor);
  });
}

/** A row for each position: the cosines, then the sines. */
export function ropeTable(positions: readonly number[], frequencies: Float32Array): Float32Array {
  const pairs = frequencies.length;
  const table = new Float32Array(positions.length * 2 * pairs);
  for (const [row, position] of positions.entries()) {
    for (let pair = 0; pair < pairs; pair++) {
      const angle = Math.fround(position * frequencies[pair]);
      table[2 * row * pairs + pair] = Math.cos(angle);
      table[(2 * row + 1) * pairs + pair] = Math.sin(angle);
    }
  }
  return table;
}
