import type { Drafter } from "@k3-engine/moe-runtime";

/** A drafter that `autoDrafter` can choose from. Any `Drafter` is one. */
export interface DraftSource extends Drafter {
  /**
   * The share of its drafts that is taken to be right until some are scored. Default: low, and rising in a streak.
   * 1 is for text that is forced, as by a grammar: such a source is asked before every pass, and its drafts are
   * checked whole, in shared passes too, for as long as they prove right.
   */
  readonly expectedAcceptance?: number;
}
