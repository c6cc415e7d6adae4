// Puts entries in the order in which they happened. Dates cannot do that within a day, so the balances decide.

export interface Entry {
  readonly line: number;
  readonly date: string;
  readonly description: string;
  readonly cents: bigint;
  /** After this entry. */
  readonly balanceCents: bigint;
}

export const ORDERS = ["oldest-first", "newest-first"] as const;
export type Order = (typeof ORDERS)[number];

type Entries = readonly Entry[];

const balanceBefore = ({ balanceCents, cents }: Entry): bigint => balanceCents - cents;
const breaksIn = (entries: Entries): number =>
  entries.filter((entry, at) => at > 0 && balanceBefore(entry) !== entries[at - 1].balanceCents).length;

const fewerBreaks = (usual: Entries, other: Entries): Entries => (breaksIn(other) < breaksIn(usual) ? other : usual);
const ASK = `Sort the file by time, and give --order ${ORDERS.join(" or --order ")}.`;

/** `order` settles only what neither dates nor balances do. */
export function inTimeOrder(entries: Entries, order?: Order): Entries {
  const [first, last] = [entries[0].date, entries[entries.length - 1].date];
  const isNewestFirst = first === last ? order === "newest-first" : first > last;
  const [usual, other] = readingsOf(isNewestFirst ? entries.toReversed() : entries);
  const listed = fewerBreaks(usual, other);
  const breaks = breaksIn(listed);
  if (breaks > 0) {
    const chained = chainedByDay(listed);
    if (breaks > 1 && breaksIn(chained) < breaks) return chained;
    if (breaksIn(chained) < breaks && !order) {
      throw new Error(`Expected one reading, found that a balance is wrong or else an entry is out of order. ${ASK}`);
    }
    if (breaks > 1 && fitsOnlyNegated(entries)) {
      throw new Error("Expected money out to be negative, found that each amount has the other sign. Negate them.");
    }
  }
  const isTie = first === last && breaksIn(usual) === breaksIn(other);
  if (isTie && !order && balanceBefore(usual[0]) !== balanceBefore(other[0])) {
    throw new Error(`Expected dates or balances that show which entry came first, found that both ends fit. ${ASK}`);
  }
  return listed;
}

export const negated = (entries: Entries): Entries => entries.map((entry) => ({ ...entry, cents: -entry.cents }));

/** Whether nearly all balances follow from their amounts with the other sign, and few with the one that they have. */
export function fitsOnlyNegated(entries: Entries): boolean {
  const [given, other] = [entries, negated(entries)].map((signed) => Math.min(...readingsOf(signed).map(breaksIn)));
  return 2 * other < given && 2 * given >= entries.length - 1;
}

/** The file as read from its top, and from its bottom. Banks may list days one way, and a day's entries the other. */
function readingsOf(entries: Entries): Entries[] {
  return [entries, entries.toReversed()].map((listed) => {
    const byDate = daysOf(listed).flat();
    const neverRises = listed.every(({ date }, at) => at === 0 || date <= listed[at - 1].date);
    return neverRises ? byDate : fewerBreaks(listed, byDate);
  });
}

function daysOf(entries: Entries): Entries[] {
  const days = groupBy(entries, ({ date }) => date);
  return [...days.keys()].sort().map((date) => days.get(date) as Entries);
}

/** By date, and within each day as its balances follow on from each other, if they all do. */
function chainedByDay(entries: Entries): Entries {
  const days = daysOf(entries);
  // Days that end where they began do not show where that is.
  const openings = days.map(openingOf);
  let balance = openings.find((opening) => opening !== undefined) ?? sharedBalance(days);
  return days.flatMap((listed, at) => {
    const chained = chain(listed, openings[at] ?? balance);
    const day = chained.length === listed.length && breaksIn(chained) === 0 ? chained : listed;
    balance = day[day.length - 1].balanceCents;
    return day;
  });
}

function sharedBalance(days: readonly Entries[]): bigint {
  let shared = days[0].map(balanceBefore);
  for (const day of days) {
    const balances = new Set(day.map(balanceBefore));
    shared = [...new Set(shared)].filter((balance) => balances.has(balance));
  }
  return shared[0] ?? balanceBefore(days[0][0]);
}

/** A balance that more entries start from than lead to. There is none if they end where they began. */
function openingOf(entries: Entries): bigint | undefined {
  const [from, to] = [groupBy(entries, balanceBefore), groupBy(entries, ({ balanceCents }) => balanceCents)];
  return [...from].find(([balance, { length }]) => length > (to.get(balance)?.length ?? 0))?.[0];
}

/** Hierholzer's algorithm: a balance can recur, so the first entry that fits need not be the next. */
function chain(entries: Entries, opening: bigint): Entries {
  const unused = groupBy(entries.toReversed(), balanceBefore);
  const [path, chained]: Entry[][] = [[], []];
  for (;;) {
    const next = unused.get(path.at(-1)?.balanceCents ?? opening)?.pop();
    if (next) path.push(next);
    else if (path.length > 0) chained.push(path.pop() as Entry);
    else return chained.reverse();
  }
}

function groupBy<Key>(entries: Entries, keyOf: (entry: Entry) => Key): Map<Key, Entry[]> {
  const groups = new Map<Key, Entry[]>();
  for (const entry of entries) if (!groups.get(keyOf(entry))?.push(entry)) groups.set(keyOf(entry), [entry]);
  return groups;
}
