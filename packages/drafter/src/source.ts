import type { Drafter } from "@k3-engine/moe-runtime";

/** A drafter that `autoDrafter` can choose from. Any `Drafter` is one. */
export interface DraftSource extends Drafter {
  /** The share of its drafts that is taken to be right until some are scored. Default: low, and rising in a streak. */
  readonly expectedAcceptance?: number;
}
