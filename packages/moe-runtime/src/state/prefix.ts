import { createHash } from "node:crypto";
import type { StateLayout } from "./state.ts";

/** Stands for input that token ids do not identify, such as an image. Every position from `start` on depends on it. */
export interface Digest {
  readonly start: number;
  /** In lower-case hex. */
  readonly sha256: string;
}

/** All that a state is computed from. */
export interface Input {
  readonly tokens: ArrayLike<number>;
  /** In the order of their starts, which may lie beyond the tokens. */
  readonly digests: readonly Digest[];
}

/** Keeps a prompt from sharing any state with those of another salt, or of none. */
export function saltDigest(salt: string): Digest {
  // JSON keeps unpaired surrogates apart, which UTF-8 would not.
  const facts = JSON.stringify({ salt });
  return { start: 0, sha256: createHash("sha256").update(facts).digest("hex") };
}

/** The positions at which two inputs have the same state. */
export function commonPrefix(a: Input, b: Input): number {
  let most = Math.min(a.tokens.length, b.tokens.length);
  for (let i = 0; i < Math.max(a.digests.length, b.digests.length); i++) {
    const [x, y] = [a.digests.at(i), b.digests.at(i)];
    if (x?.start !== y?.start || x?.sha256 !== y?.sha256) most = Math.min(most, x?.start ?? most, y?.start ?? most);
  }
  let length = 0;
  while (length < most && a.tokens[length] === b.tokens[length]) length++;
  return length;
}

/** How much of `prompt` a state of `saved` spares. The last token is always computed, since its logits are wanted. */
export function reusable(saved: Input, prompt: Input, layout: StateLayout): number {
  const common = Math.min(commonPrefix(saved, prompt), prompt.tokens.length - 1);
  return common && layout.rewind(saved.tokens.length, common);
}

/** Whether `b` is a prefix of `a` that a state of `a` can be rewound to. */
export function covers(a: Input, b: Input, layout: StateLayout): boolean {
  const { length } = b.tokens;
  return commonPrefix(a, b) === length && layout.rewind(a.tokens.length, length) === length;
}
