// Carries a text from the target's vocabulary to a draft model's, and the drafts back.
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { commonPrefix, type Tokenizer } from "./tokens.ts";

export interface Translation {
  /** The history so far in the draft model's ids, but for the last word. The caller may drop ids from its start. */
  readonly settled: number[];
  /** Takes further tokens of the target's. Returns the ids after `settled`, or nothing if the text cannot go on here. */
  push(tokens: readonly number[]): number[] | undefined;
  /** A continuation in the target's ids, as far as it translates. */
  back(ids: readonly number[]): number[];
  /** 1 if the last of those may change when the continuation grows. */
  readonly unsureTokens: 0 | 1;
}

/** For scripts that have no spaces. */
const LONGEST_TAIL_CHARACTERS = 24;
const KEPT_TAIL_CHARACTERS = 4;
const COMPARED_IDS = 512;

/** Throws if there is no way between the two. */
export function translator(target: ModelInfo, draft: ModelInfo): () => Translation {
  if (target.hasTokenizer && draft.hasTokenizer) {
    const [from, to] = [target.tokenizer, draft.tokenizer];
    return isSame(from, to) ? () => identity(target, draft) : () => throughText(from, to);
  }
  if (target.vocabularySize === draft.vocabularySize) return () => identity(target, draft);
  throw new Error(
    `Expected a draft model with the same ${target.vocabularySize} ids, found ${draft.vocabularySize} in ` +
      `${draft.folder}. To draft across vocabularies, add the tokenizer's files to ${(draft.hasTokenizer ? target : draft).folder}.`,
  );
}

function isSame(a: Tokenizer, b: Tokenizer): boolean {
  if (a.vocabularySize !== b.vocabularySize) return false;
  const ids = Array.from({ length: COMPARED_IDS }, (_, i) => Math.floor((i * a.vocabularySize) / COMPARED_IDS));
  return a.decode(ids) === b.decode(ids);
}

/** Two models may pad one vocabulary to different sizes. */
function identity(target: ModelInfo, draft: ModelInfo): Translation {
  const settled: number[] = [];
  return {
    settled,
    unsureTokens: 0,
    push(tokens) {
      for (const id of tokens) if (id < draft.vocabularySize) settled.push(id);
      return [];
    },
    back: (ids) => within(ids, target.vocabularySize),
  };
}

export function throughText(target: Tokenizer, draft: Tokenizer): Translation {
  const decoder = target.decoder({ continuation: true });
  const settled = draft.encode("");
  let tail = "";
  let isInsideCharacter = false;
  return {
    settled,
    unsureTokens: 1,
    push(tokens) {
      for (const id of tokens) {
        const text = id < target.vocabularySize ? decoder.push(id) : "";
        isInsideCharacter = text === "";
        tail += text;
      }
      const cut = settledLength(tail);
      for (const id of encodeOnwards(draft, tail.slice(0, cut))) settled.push(id);
      tail = tail.slice(cut);
      return isInsideCharacter ? undefined : encodeOnwards(draft, tail);
    },
    back(ids) {
      const stream = draft.decoder({ continuation: true });
      const pieces = within(ids, draft.vocabularySize).map((id) => stream.push(id));
      return encodeOnwards(target, pieces.join("").split("\uFFFD")[0]);
    },
  };
}

/** Tokens seldom reach across the space before a word, so what comes later changes nothing before the last one. */
function settledLength(text: string): number {
  let cut = text.length - 2;
  while (cut > 0 && !(text[cut] === " " && /\S \S/.test(text.slice(cut - 1, cut + 2)))) cut--;
  if (text.length - cut <= LONGEST_TAIL_CHARACTERS) return Math.max(cut, 0);
  cut = text.length - KEPT_TAIL_CHARACTERS;
  return /[\uDC00-\uDFFF]/.test(text[cut]) ? cut - 1 : cut;
}

/** Encodes the middle of a text: without the BOS or the space that a tokenizer may put at its start. */
function encodeOnwards(tokenizer: Tokenizer, text: string): number[] {
  if (text === "") return [];
  for (const before of ["0", "\n"]) {
    const [start, whole] = [before, before + text].map((part) => tokenizer.encode(part, { allowSpecial: true }));
    if (commonPrefix(start, whole).length === start.length) return whole.slice(start.length);
  }
  return [];
}

function within(ids: readonly number[], vocabularySize: number): number[] {
  const end = ids.findIndex((id) => id >= vocabularySize);
  return ids.slice(0, end < 0 ? ids.length : end);
}
