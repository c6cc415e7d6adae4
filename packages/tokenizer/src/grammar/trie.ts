// A vocabulary's tokens, arranged so that one pass tries them all and skips whatever lies below a dead node.
import { isUtf8 } from "node:buffer";
import { all, each, orderOf, type Work } from "../work.ts";
import type { Range } from "./terms.ts";

export const QUOTE = 0x22;
const TOKENS_AT_ONCE = 256;
const MAX_SLICED_LENGTH = 16;

const rangesOf = (...pairs: string[]): Range[] => pairs.map((pair) => [pair.charCodeAt(0), pair.charCodeAt(1)]);
const [SPACE, LETTERS, HAN] = [rangesOf("  "), rangesOf("AZ", "az"), rangesOf("\u4e00\u9fff")];
const SLICES = [
  { first: SPACE, later: LETTERS },
  { first: LETTERS, later: LETTERS },
  { first: HAN, later: HAN },
];

/** The nodes in depth-first order. */
export interface Trie {
  /** Its depth, times 65,536, plus its byte or character. */
  readonly labels: Int32Array;
  /** The first node that is not below it. */
  readonly ends: Int32Array;
  /** The token that ends there, or else the first id past the vocabulary. */
  readonly tokens: Int32Array;
  readonly depth: number;
}

/** Short tokens of like characters. A state that takes any such characters need not try them one by one. */
export interface Slice {
  /** Those that may come first, and later. */
  readonly first: readonly Range[];
  readonly later: readonly Range[];
  /** At each index, a mask of the tokens that have at most so many characters. */
  readonly upTo: readonly Int32Array[];
  /** By their characters. */
  readonly trie: Trie;
}

/** A plain token has only whole characters below U+10000, and no quote or backslash. */
export interface Tries {
  /** Every token, by its bytes, and as a mask. */
  readonly whole: Trie;
  readonly wholeMask: Int32Array;
  /** Most plain tokens. */
  readonly slices: readonly Slice[];
  /** The other plain tokens, by their characters. */
  readonly unsliced: Trie;
  /** The tokens that are not plain, by their bytes: under 2% of K3's. */
  readonly others: Trie;
}

/** `spellings` has each token's bytes, and is empty for one that no text can spell. */
export function* triesOf(spellings: readonly string[]): Work<Tries> {
  // UTF-8 keeps the order of characters, so this order serves every trie.
  const order = yield* orderOf(spellings);
  const texts = yield* each(spellings, plainTextOf);
  const homes = yield* each(texts, (text) => SLICES.findIndex((slice) => isIn(slice, text)));
  const textIn = (home: number) => (token: number) => (homes[token] === home ? texts[token] : "");
  const slices = yield* all(SLICES.entries(), function* ([home, slice]) {
    const trie = yield* trieOf(order, textIn(home));
    return {
      ...slice,
      trie,
      upTo: yield* each(Array(trie.depth + 1).keys(), (most) => maskOf(trie, most, order.length)),
    };
  });
  const whole = yield* trieOf(order, (token) => spellings[token]);
  return {
    ...{ whole, wholeMask: maskOf(whole, whole.depth, order.length), slices },
    unsliced: yield* trieOf(order, textIn(-1)),
    others: yield* trieOf(order, (token) => (texts[token] ? "" : spellings[token])),
  };
}

export function addMask(mask: Int32Array, more: Int32Array): void {
  for (let at = 0; at < more.length; at++) mask[at] |= more[at];
}

function maskOf({ labels, tokens }: Trie, mostLength: number, size: number): Int32Array {
  const mask = new Int32Array((size >> 5) + 1);
  for (let node = 0; node < labels.length; node++) {
    if (labels[node] >> 16 < mostLength) mask[tokens[node] >> 5] |= 1 << tokens[node];
  }
  return mask;
}

function isIn({ first, later }: Pick<Slice, "first" | "later">, text: string): boolean {
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (!(at === 0 ? first : later).some((range) => range[0] <= unit && unit <= range[1])) return false;
  }
  return text.length <= MAX_SLICED_LENGTH;
}

function plainTextOf(bytes: string): string {
  if (/["\\\xf0-\xff]/.test(bytes)) return "";
  const encoded = /[\x80-\xff]/.test(bytes) && Buffer.from(bytes, "latin1");
  return encoded ? (isUtf8(encoded) ? encoded.toString() : "") : bytes;
}

function* trieOf(order: readonly number[], textOf: (token: number) => string): Work<Trie> {
  const [labels, ends, tokens, path]: number[][] = [[], [], [], []];
  let [last, depth] = ["", 0];
  for (const token of order) {
    if (token % TOKENS_AT_ONCE === 0) yield;
    const text = textOf(token);
    if (text === "") continue;
    // A second token with the same text gets a last node of its own.
    let shared = 0;
    while (shared < text.length - 1 && text[shared] === last[shared]) shared++;
    while (path.length > shared) ends[path.pop() as number] = labels.length;
    while (path.length < text.length) {
      path.push(labels.push((path.length << 16) + text.charCodeAt(path.length)) - 1);
      tokens.push(path.length === text.length ? token : order.length);
      ends.push(0);
    }
    last = text;
    depth = Math.max(depth, text.length);
  }
  for (const node of path) ends[node] = labels.length;
  return { labels: new Int32Array(labels), ends: new Int32Array(ends), tokens: new Int32Array(tokens), depth };
}
