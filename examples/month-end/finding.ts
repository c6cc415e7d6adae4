import { money } from "./amounts.ts";
import { dayAndMonth } from "./dates.ts";
import type { Entry } from "./order.ts";
import { shorten } from "./words.ts";

export interface Finding {
  readonly kind: string;
  /** A sentence with its figures. */
  readonly text: string;
  /** Those of its own ledger that it is about. */
  readonly entries: readonly Entry[];
}

export function cite({ line, date, description, cents }: Entry, currency?: string): string {
  return `“${shorten(description, 120)}” (${dayAndMonth(date)}, ${money(cents, currency)}, line ${line})`;
}
