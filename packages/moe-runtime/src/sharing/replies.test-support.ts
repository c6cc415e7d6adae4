// Needs no test framework, so that the GPU checks can share it.

import { bits } from "../engine/feed.test-support.ts";
import type { Drafter, GenerateOptions, GenerationStats, Model, Prompt } from "../index.ts";

export interface Reply {
  readonly tokens: readonly number[];
  readonly rows: string[];
  readonly finishReason: string | undefined;
}

export async function replyOf(
  model: Model,
  prompt: Prompt,
  options: GenerateOptions,
): Promise<{ reply: Reply; stats: GenerationStats }> {
  const generation = model.generate(prompt, options);
  const rows: string[] = [];
  for await (const { logits } of generation.steps()) rows.push(...bits([logits]));
  return { reply: { tokens: generation.tokens, rows, finishReason: generation.finishReason }, stats: generation.stats };
}

/** Knows the whole `text`, and goes wrong at the positions that `isWrong` picks. Past its end it repeats one id. */
export function knowing(text: readonly number[], width: number, isWrong: (position: number) => boolean): Drafter {
  const guess = (position: number): number => (text[position] ?? 7) ^ Number(isWrong(position));
  return {
    begin: () => ({ propose: ({ tokens }) => Array.from({ length: width }, (_, i) => guess(tokens.length + i)) }),
  };
}

/** Seeded ids that no test model treats as special. */
export function idsOf(seed: number, length: number): number[] {
  let state = seed * 7919 + 1;
  return Array.from({ length }, () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return 4 + ((state >>> 16) % 60);
  });
}
