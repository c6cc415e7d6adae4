// The arithmetic, in whole cents. None of it is left to the model.
import { money, sizeOf } from "./amounts.ts";
import { dayAndMonth, dayOf } from "./dates.ts";
import { cite, type Finding } from "./finding.ts";
import { type Ledger, statedOnce } from "./ledger.ts";
import type { Entry } from "./order.ts";
import { transferFindings } from "./transfers.ts";
import { wordsOf } from "./words.ts";

export const TOTALS = ["opening", "in", "out", "unexplained", "closing"] as const;
export type Totals = Record<(typeof TOTALS)[number], bigint>;

export interface Account extends Ledger {
  readonly totals: Totals;
  readonly findings: readonly Finding[];
}

/** Under a week, so that a weekly payment is no repeat. */
const REPEAT_DAYS = 5;
/** An entry is compared with this many earlier ones of its amount, and with the last that has its very words. */
const MOST_COMPARED = 20;
const MOST_LINES_NAMED = 8;

export function reconcile(ledgers: readonly Ledger[]): Account[] {
  const transfers = transferFindings(ledgers);
  return ledgers.map((ledger, at) => {
    const totals = totalsOf(ledger);
    const findings = [...breaks(ledger, totals), ...misstated(ledger, totals), ...transfers[at], ...repeats(ledger)];
    return { ...ledger, totals, findings };
  });
}

function totalsOf({ entries, statements }: Ledger): Totals {
  const opening = statedOnce(statements, "opening")?.figures[0] ?? entries[0].balanceCents - entries[0].cents;
  const closing = entries[entries.length - 1].balanceCents;
  const moneyIn = entries.reduce((sum, { cents }) => (cents > 0n ? sum + cents : sum), 0n);
  const out = entries.reduce((sum, { cents }) => (cents < 0n ? sum + cents : sum), 0n);
  return { opening, in: moneyIn, out, unexplained: closing - opening - moneyIn - out, closing };
}

/** Going on from the stated balance makes one slip one finding. */
function breaks({ entries, currency }: Ledger, { opening }: Totals): Finding[] {
  let lastGap = 0n;
  return entries.flatMap((entry, at) => {
    const expected = (entries[at - 1]?.balanceCents ?? opening) + entry.cents;
    const gap = entry.balanceCents - expected;
    // After a mistyped balance, the next one is right again.
    lastGap = gap === -lastGap ? 0n : gap;
    if (lastGap === 0n) return [];
    const text =
      `${cite(entry, currency)} should leave ${money(expected, currency)}, but the ledger says ` +
      `${money(entry.balanceCents, currency)}: ${money(sizeOf(gap), currency)} ${gap > 0n ? "more" : "less"}.`;
    return { kind: "Balance does not add up", text, entries: [entry] };
  });
}

function misstated({ statements, currency }: Ledger, totals: Totals): Finding[] {
  const net = totals.in + totals.out;
  const sums = [totals.in, totals.out, net, totals.closing].map(sizeOf);
  const [closing, total] = [statedOnce(statements, "closing"), statedOnce(statements, "total")];
  const wrong = total?.figures.find((figure) => !sums.includes(sizeOf(figure)));
  const show = (cents: bigint): string => money(cents, currency);
  const texts = [
    closing &&
      closing.figures[0] !== totals.closing &&
      `Line ${closing.line} closes at ${show(closing.figures[0])}, but the entries end at ${show(totals.closing)}.`,
    wrong !== undefined &&
      `Line ${total?.line} has a total of ${show(wrong)}, but ${show(totals.in)} came in and ${show(-totals.out)} went out, ` +
        `which nets to ${show(net)}.`,
  ];
  return texts.flatMap((text) => (text ? { kind: "Total does not add up", text, entries: [] } : []));
}

/** One amount, on nearby days, where all the words of one description are in the other. A run of them is one finding. */
function repeats({ entries, currency }: Ledger): Finding[] {
  type Seen = { day: number; words: Set<string>; run: Entry[] };
  const [byAmount, byWords, runs] = [new Map<bigint, Seen[]>(), new Map<string, Seen>(), new Set<Entry[]>()];
  const isWithin = (a: Set<string>, b: Set<string>): boolean => a.size > 0 && [...a].every((word) => b.has(word));
  for (const entry of entries.filter(({ cents }) => cents !== 0n)) {
    const [day, text] = [dayOf(entry.date), wordsOf(entry.description)];
    const [words, key] = [new Set(text.match(/\S+/g)), `${entry.cents} ${text}`];
    const isNear = (other?: Seen): boolean => other !== undefined && Math.abs(day - other.day) <= REPEAT_DAYS;
    const earlier = byAmount.get(entry.cents) ?? [];
    const match = isNear(byWords.get(key))
      ? byWords.get(key)
      : earlier.findLast((other) => isNear(other) && (isWithin(words, other.words) || isWithin(other.words, words)));
    const seen = { day, words, run: match?.run ?? [] };
    if (seen.run.push(entry) > 1) runs.add(seen.run);
    byWords.set(key, seen);
    byAmount.set(entry.cents, [...earlier.slice(1 - MOST_COMPARED), seen]);
  }
  return [...runs].map(([first, ...others]) => {
    const named = others.slice(0, MOST_LINES_NAMED);
    const places = named.map(({ line, date }) => `line ${line} (${dayAndMonth(date)})`);
    if (others.length > named.length) places.push(`${others.length - named.length} more`);
    const text = `${cite(first, currency)} comes again on ${new Intl.ListFormat("en-GB").format(places)}.`;
    return { kind: first.cents < 0n ? "Repeated payment" : "Repeated receipt", text, entries: [first, ...named] };
  });
}
