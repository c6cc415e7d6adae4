import type { ModelInfo } from "@k3-engine/moe-runtime";

export type Tokenizer = ModelInfo["tokenizer"];

export function commonPrefix(a: readonly number[], b: readonly number[]): number[] {
  const end = a.findIndex((token, i) => token !== b[i]);
  return a.slice(0, end < 0 ? a.length : end);
}
