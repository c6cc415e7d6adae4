import { COUNT, checkOptions, SIGNAL } from "../check-options.ts";
import type { ModelInfo } from "../model-info.ts";
import type { PassRunner } from "../sharing/executor.ts";
import { anySignal } from "../signals.ts";
import { commonPrefix } from "../state/prefix.ts";
import type { Sequence } from "../state/sequence.ts";

/** A place in a text that keeps changing at its end. Make one call at a time. */
export interface Cursor extends Disposable {
  /**
   * The logits after the last token. Only what differs from the previous call is computed. A model with recurrent
   * state can go back only over tokens that were `tentative`, the last so many, and otherwise starts over.
   */
  logitsAfter(tokens: readonly number[], options?: { tentative?: number; signal?: AbortSignal }): Promise<Float32Array>;
}

export function createCursor(engine: PassRunner, info: ModelInfo, closed: AbortSignal): Cursor {
  let sequence: Sequence | undefined;
  let lastCall: Promise<unknown> = Promise.resolve();

  function drop(): void {
    sequence?.[Symbol.dispose]();
    sequence = undefined;
  }

  async function advance(tokens: readonly number[], tentative: number, signal: AbortSignal): Promise<Float32Array> {
    const firm = Math.max(0, tokens.length - tentative);
    sequence ??= engine.ledger.createSequence();
    const common = Math.min(commonPrefix(sequence, { tokens, digests: [] }), tokens.length - 1);
    // Tentative tokens that recurrent state has only logged are computed again: the next pass would settle them.
    const canKeepDrafts = common >= sequence.length - sequence.keptDrafts;
    sequence.rewind(Math.max(sequence.settledAt(common), canKeepDrafts ? Math.min(common, firm) : 0));
    for (;;) {
      const start = sequence.length;
      const sweepEnd = start + engine.ledger.passRows;
      const end = sweepEnd < firm ? sweepEnd : tokens.length;
      const draftRows = Math.max(0, end - Math.max(start, firm));
      const [logits] = await engine.pass([{ sequence, tokens: tokens.slice(start, end), logitRows: 1, draftRows }], {
        signal,
      });
      if (end === tokens.length) return logits;
    }
  }

  return {
    async logitsAfter(tokens, options = {}) {
      checkOptions("logitsAfter", options, { tentative: COUNT, signal: SIGNAL });
      const { tentative = 0, signal: own } = options;
      using either = anySignal(own, closed);
      const { signal } = either;
      signal.throwIfAborted();
      const call = advance(info.encodePrompt(tokens), tentative, signal);
      lastCall = call.catch(drop);
      return await call;
    },
    [Symbol.dispose]: () => void lastCall.then(drop),
  };
}
