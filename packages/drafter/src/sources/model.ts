// A small model as the drafter of a large one.

import type { Cursor, DraftRequest, Drafts, Model, ModelInfo } from "@k3-engine/moe-runtime";
import { argmax, logSumExp } from "@k3-engine/moe-runtime/internal";
import type { DraftSource } from "../source.ts";
import { type Translation, translator } from "./translation.ts";

/** A token that the draft model itself doubts is seldom worth a row. */
const LEAST_PROBABILITY = 0.3;
/** Another vocabulary may need more tokens for the same text. */
const SPARE_STEPS = 3;

/**
 * The model stays the caller's. It sees as much of the text's end as its context holds. It keeps a cache for one
 * generation at a time, so its memory and time do not grow with their number: the others get no drafts from it.
 */
export function modelDrafter(model: Model): DraftSource {
  const translators = new WeakMap<ModelInfo, () => Translation>();
  let holder: Drafts | undefined;
  return {
    // Hopeful enough to be tried in the first passes: scoring a slow source on the side takes many.
    expectedAcceptance: 0.85,
    begin(target) {
      const translate = translators.get(target) ?? translator(target, model.info);
      translators.set(target, translate);
      let writer: Writer | undefined;
      const drafts: Drafts = {
        propose(request) {
          if (holder && holder !== drafts) return [];
          holder = drafts;
          writer ??= new Writer(model.cursor(), model.info.contextLimit, translate());
          return writer.propose(request);
        },
        [Symbol.dispose]() {
          writer?.cursor[Symbol.dispose]();
          writer = undefined;
          if (holder === drafts) holder = undefined;
        },
      };
      return drafts;
    },
  };
}

class Writer {
  #read = 0;

  constructor(
    readonly cursor: Cursor,
    private readonly contextLimit: number,
    private readonly translation: Translation,
  ) {}

  async propose({ tokens, limit, signal }: DraftRequest): Promise<number[]> {
    const { translation, contextLimit } = this;
    const { settled, unsureTokens } = translation;
    const tail = translation.push(tokens.slice(Math.max(this.#read, tokens.length - contextLimit)));
    this.#read = tokens.length;
    if (!tail) return [];
    const steps = limit + unsureTokens * SPARE_STEPS;
    const room = contextLimit - tail.length - steps;
    // Dropping the start costs a new prefill, so half goes at once.
    if (settled.length > room) settled.splice(0, settled.length - Math.floor(room / 2));
    if (room < 0 || settled.length + tail.length === 0) return [];

    const written: number[] = [];
    let drafts: number[] = [];
    while (written.length < steps && drafts.length < limit + unsureTokens) {
      const tentative = tail.length + written.length;
      const logits = await this.cursor.logitsAfter([...settled, ...tail, ...written], { tentative, signal });
      const id = argmax(logits);
      if (!(Math.exp(logits[id] - logSumExp(logits)) >= LEAST_PROBABILITY)) break;
      written.push(id);
      drafts = translation.back(written);
    }
    return drafts.slice(0, limit);
  }
}
