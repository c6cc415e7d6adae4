// Follows money from one ledger to another. Only descriptions tell a transfer from a payment to someone else.
import { money, sizeOf } from "./amounts.ts";
import { dayOf, MONTHS } from "./dates.ts";
import { cite, type Finding } from "./finding.ts";
import type { Ledger } from "./ledger.ts";
import type { Entry } from "./order.ts";
import { wordsOf } from "./words.ts";

/** Days from leaving to arriving, the likeliest first. */
const DELAYS = [0, 1, 2, 3, 4, 5, -1];
/** Of one day's entries, as the other half of a transfer. */
const MOST_COMPARED = 50;

/** These are between one's own accounts. The other words for a transfer are used for any payment too. */
const OWN = /\b(umbuchung|traspaso|own account|internal transfer|virement interne)\b/;
const TRANSFER = /\b(transfer(red|encia|t)?|trf|tfr|xfer|top up|(ue|u)berweisung|(ue|u)bertrag|virement|vir)\b/;
const ARTICLES = "(?: (?:the|our|die|das|den|der|dem|la|le|l|el))?";
const TO = new RegExp(`\\b(?:to|into|an|auf|in|nach|zur?|zum|vers|a|al|au)${ARTICLES} (.+)`);
const FROM = new RegExp(`\\b(?:from|von|vom|aus|de|del|du|depuis|desde)${ARTICLES} (.+)`);
const NOT_NAMES = new Set([
  ..."export statement ledger account auszug releve extracto".split(" "),
  ...MONTHS.flat().flatMap((name) => [name, name.slice(0, 3)]),
]);

interface Side {
  readonly ledger: number;
  readonly entry: Entry;
  readonly day: number;
  /** Whether its description speaks of a transfer, and whether of one between one's own accounts. */
  readonly isTransfer: boolean;
  readonly isOwn: boolean;
  /** The other ledger, if it names one. */
  readonly named?: number;
  other?: Side;
}

/** For each ledger. */
export function transferFindings(ledgers: readonly Ledger[]): Finding[][] {
  const sides = ledgers.length > 1 ? sidesOf(ledgers) : [];
  const transfers = sides.filter(({ isTransfer }) => isTransfer);
  const isSameMoney = (a: Side, b: Side): boolean => {
    const [one, other] = [a, b].map(({ ledger }) => ledgers[ledger].currency);
    return !one || !other || one === other;
  };
  const mayPair = (a: Side, b: Side): boolean =>
    !b.other && a.ledger !== b.ledger && (a.named ?? b.ledger) === b.ledger && (b.named ?? a.ledger) === a.ledger;

  /** Finds the entries of `among` that could be a side's other half. */
  function finder(among: readonly Side[], keyOf: (cents: bigint) => unknown): (side: Side) => Side[] {
    const groups = new Map<string, Set<Side>>();
    for (const side of among) {
      const key = `${side.day} ${keyOf(side.entry.cents)}`;
      groups.set(key, (groups.get(key) ?? new Set()).add(side));
    }
    return (side) =>
      DELAYS.flatMap((delay) => {
        const group = groups.get(`${side.day + (side.entry.cents < 0n ? delay : -delay)} ${keyOf(-side.entry.cents)}`);
        const first: Side[] = [];
        for (const other of group ?? []) {
          if (other.other) group?.delete(other);
          else if (first.push(other) === MOST_COMPARED) break;
        }
        return first.filter((other) => mayPair(side, other));
      });
  }
  function pair(which: readonly Side[], choose: (side: Side) => Side | undefined): void {
    for (const side of which) {
      side.other ??= choose(side);
      if (side.other) side.other.other = side;
    }
  }

  const own = transfers.filter(({ isOwn }) => isOwn);
  const [equalTransfers, equalEntries] = [transfers, sides].map((among) => finder(among, (cents) => cents));
  pair([...own, ...transfers], (side) => equalTransfers(side).find((other) => isSameMoney(side, other)));
  pair(transfers, (side) => equalEntries(side).find((other) => isSameMoney(side, other)));
  const opposite = finder(transfers, (cents) => cents < 0n);
  const gap = (a: Side, b: Side): bigint => sizeOf(a.entry.cents + b.entry.cents);
  pair(
    own,
    (side) =>
      opposite(side)
        .filter((other) => other.isOwn || !isSameMoney(side, other))
        .sort((a, b) => Number(gap(side, a) - gap(side, b)))[0],
  );
  /** Within about a quarter of its amount. */
  const near = (find: (side: Side) => Side[], side: Side): Side[] =>
    find(side).filter(
      (other) => isSameMoney(side, other) && 8n * gap(side, other) <= sizeOf(side.entry.cents - other.entry.cents),
    );
  const anyOpposite = finder(sides, (cents) => cents < 0n);
  pair(own, (side) => near(anyOpposite, side).find((_, __, all) => side.named !== undefined && all.length === 1));
  // Where neither names the other, they must be each other's only match.
  const alike = (side: Side): Side[] => near(opposite, side);
  pair(transfers, (side) => alike(side).find((other, _, all) => all.length === 1 && alike(other).length === 1));

  const findings = ledgers.map((): Finding[] => []);
  for (const side of transfers) {
    const { entry, other, named } = side;
    const [{ currency }, isOut] = [ledgers[side.ledger], entry.cents < 0n];
    const add = (kind: string, rest: string): unknown =>
      findings[side.ledger].push({ kind, text: `${cite(entry, currency)} ${rest}`, entries: [entry] });
    if (other && isOut && isSameMoney(side, other) && gap(side, other) > 0n) {
      const difference = `${money(gap(side, other), currency)} ${entry.cents + other.entry.cents < 0n ? "less" : "more"}`;
      const { name } = ledgers[other.ledger];
      add(
        "Transfer arrived with another amount",
        `arrived in ${name} as ${cite(other.entry, currency)}: ${difference}.`,
      );
    } else if (!other && side.isOwn) {
      const where = named === undefined ? "any other ledger" : ledgers[named].name;
      const days = `${Math.max(...DELAYS)} days`;
      if (isOut) add("Transfer did not arrive", `does not arrive in ${where} within ${days}.`);
      else add("Transfer without a source", `did not leave ${where} in the ${days} before.`);
    }
  }
  return findings;
}

function sidesOf(ledgers: readonly Ledger[]): Side[] {
  // "Petty-cash 2026-11.xlsx" is "petty cash", and a workbook's sheet goes by its own name.
  const byName = new Map<string, number | undefined>();
  for (const [at, { name }] of ledgers.entries()) {
    const words = wordsOf(name.replace(/^.*\.xls[xm], |\.\w+$/gi, "")).split(" ");
    const key = words.filter((word) => !/^\d+$/.test(word) && !NOT_NAMES.has(word)).join(" ");
    byName.set(key, byName.has(key) ? undefined : at);
  }
  const namedBy = (text = ""): number | undefined =>
    [4, 3, 2, 1]
      .map((length) => (text ? byName.get(text.split(" ", length).join(" ")) : undefined))
      .find((at) => at !== undefined);

  return ledgers.flatMap(({ entries }, ledger) =>
    entries.flatMap((entry) => {
      const words = wordsOf(entry.description);
      const direction = (entry.cents < 0n ? TO : FROM).exec(words);
      const speaksOfIt = OWN.test(words) || TRANSFER.test(words);
      // "To savings" needs no further word, and "Fee to the bank" is no transfer.
      const found = speaksOfIt || direction?.index === 0 ? namedBy(direction?.[1]) : undefined;
      const named = found === ledger ? undefined : found;
      const isOwn = OWN.test(words) || named !== undefined;
      return entry.cents === 0n
        ? []
        : { ledger, entry, day: dayOf(entry.date), isTransfer: speaksOfIt || isOwn, isOwn, named };
    }),
  );
}
