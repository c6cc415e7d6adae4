// What the runtime asks of a drafter. Drafts never change the text: each is checked against the model's own choice.
import type { ModelInfo } from "../model-info.ts";

/** Guesses the tokens that come next, so that one pass can check several. It may serve many generations at once. */
export interface Drafter {
  /** Called once for each generation, with the model that is to be drafted for. */
  begin(target: ModelInfo): Drafts;
}

/** A drafter at work on one generation. If a method throws, the generation warns and goes on without drafts. */
export interface Drafts extends Partial<Disposable> {
  /** The likely next tokens, or none. Called before each pass that generates. */
  propose(request: DraftRequest): readonly number[] | Promise<readonly number[]>;
  /** Called after each such pass, also if nothing was proposed. */
  observe?(outcome: DraftOutcome): void;
}

/** What a drafter is asked before a pass. */
export interface DraftRequest {
  /** The prompt and the reply so far. Each request's tokens begin with those of the last. */
  readonly tokens: readonly number[];
  /** The most drafts that the pass will check: at least 1. */
  readonly limit: number;
  /** How many sequences the pass advances, this one included. */
  readonly sequences: number;
  readonly signal: AbortSignal;
}

/** What a drafter is told after a pass. */
export interface DraftOutcome {
  /** The drafts that were checked, and how many of them were right. */
  readonly proposed: number;
  readonly accepted: number;
  /** The rest describes the whole pass, without the time that drafting took. */
  readonly sequences: number;
  readonly seconds: number;
  readonly expertReads: number;
}
