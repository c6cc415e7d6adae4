// From a table's rows to an account's entries. Whatever could be read in two ways stops the review, with its line.
import { CREDIT, centsOf, currenciesIn, DEBIT, type Decimal, decimalOf, isBlank, sizeOf } from "./amounts.ts";
import { type Column, type Label, labelOf } from "./columns.ts";
import { type DateOrder, dateReader, isDate } from "./dates.ts";
import { type Entry, fitsOnlyNegated, inTimeOrder, negated, type Order } from "./order.ts";
import type { Row, Table } from "./table.ts";

/** Each settles only what a ledger itself leaves open. */
export interface ReadOptions {
  readonly order?: Order;
  readonly dates?: DateOrder;
  readonly decimal?: Decimal;
  readonly currency?: string;
}

/** A row that is no entry, but says what the entries should come to. */
export interface Statement {
  readonly line: number;
  readonly label: Label;
  /** A balance, or each total in the row. */
  readonly figures: readonly bigint[];
}

export interface Ledger {
  readonly name: string;
  readonly currency?: string;
  /** Oldest first, and at least one. */
  readonly entries: readonly Entry[];
  readonly statements: readonly Statement[];
  /** How it was read, where its reader should know. */
  readonly notes: readonly string[];
}

const FIGURES = ["amount", "debit", "credit", "balance"] as const;
const MOST_PROBLEMS = 10;

/** Throws with a line for each problem. */
export function ledgerOf(name: string, table: Table, options: ReadOptions = {}): Ledger {
  const { header, columns } = table;
  const cell = ({ cells }: Row, column: Column): string => cells[columns[column][0]] ?? "";
  const filled = (row: Row, names: readonly Column[]): string[] =>
    names.map((name) => cell(row, name)).filter((text) => !isBlank(text));
  const rows = table.rows.filter(({ cells }) => cells.join() !== header.join());
  const figures = rows.flatMap((row) => filled(row, FIGURES));
  const decimal = decimalOf(figures) ?? options.decimal;
  const read = (text: string): bigint => (isBlank(text) ? 0n : centsOf(text, decimal));
  const dateOf = dateReader(
    rows.map((row) => cell(row, "date")),
    options.dates,
  );
  const debits = rows.flatMap((row) => filled(row, ["debit"])).filter((text) => /[1-9]/.test(text));
  const debitSign = debits.filter((text) => /[-−–(]/.test(text)).length > debits.length / 2 ? 1n : -1n;

  function amountOf(row: Row): bigint {
    if (columns.amount.length === 0) return read(cell(row, "credit")) + debitSign * read(cell(row, "debit"));
    const [cents, side] = [read(cell(row, "amount")), cell(row, "side")];
    return DEBIT.test(side) ? -sizeOf(cents) : CREDIT.test(side) ? sizeOf(cents) : cents;
  }

  const [entries, statements, passed]: [Entry[], Statement[], number[]] = [[], [], []];
  let net = 0n;

  /** Then it is an entry, whatever it is called: Total sells petrol. */
  function movesBalance(row: Row, label: Label): boolean {
    const [cents, balance] = [amountOf(row), cell(row, "balance")];
    if (isBlank(balance)) return label === "total" && columns.balance.length === 0 && cents !== net;
    if (label !== "total") return cents !== 0n && cents !== read(balance);
    // A row of totals repeats the closing balance, which is at either end.
    return cents !== net || ![entries[0], entries.at(-1)].some((entry) => entry?.balanceCents === read(balance));
  }

  function take(row: Row): void {
    const { line, cells } = row;
    const [label, date, balance] = [labelOf(cells), cell(row, "date"), cell(row, "balance")];
    const amounts = filled(row, columns.amount.length > 0 ? ["amount"] : ["debit", "credit"]);
    if (label && !(isDate(date) && amounts.length > 0 && movesBalance(row, label))) {
      const stated =
        label === "total"
          ? amounts.map(read)
          : !isBlank(balance)
            ? [read(balance)]
            : amounts.length > 0
              ? [amountOf(row)]
              : lone(row);
      statements.push({ line, label, figures: stated });
    } else if (
      filled(row, FIGURES).length === 0 &&
      !isDate(date) &&
      !/^\d+[-/.]\w+[-/.]\d|\d[.,]\d\d$/.test(cells.join(" ").trim())
    ) {
      passed.push(line);
    } else if (!date && !columns.description.some((at) => cells[at]) && row === rows.at(-1)) {
      statements.push({ line, label: "total", figures: amounts.map(read) });
    } else {
      if (cells.length <= Math.max(...columns.balance, ...columns.amount) || cells.slice(header.length).some(Boolean)) {
        throw new Error(`Expected ${header.length} fields, found ${cells.length}. Quote fields that hold a comma.`);
      }
      const description = [...new Set(columns.description.map((at) => cells[at]))].filter(Boolean).join(", ");
      if (amounts.length === 0)
        throw new Error(
          "Expected an amount, found none. Fill it in, or call the row Opening balance or Closing balance.",
        );
      const balanceCents = columns.balance.length > 0 ? centsOf(balance, decimal) : 0n;
      entries.push({ line, date: dateOf(date), description, cents: amountOf(row), balanceCents });
      net += amountOf(row);
    }
  }

  /** The figure of a row that ignores the columns, such as `Opening balance;12.500,00`. */
  function lone({ cells }: Row): bigint[] {
    const found = cells.filter((text) => /^[^a-z]*\d[^a-z]*$/.test(text) && !isDate(text));
    return found.length === 1 ? [read(found[0])] : [];
  }

  const problems: string[] = [];
  for (const row of [...table.titles, ...rows]) {
    try {
      const isTitle = row.line < (rows[0]?.line ?? Infinity);
      const label = isTitle ? labelOf(row.cells) : undefined;
      if (!isTitle) take(row);
      else if (label && label !== "total") statements.push({ line: row.line, label, figures: lone(row) });
    } catch (error) {
      problems.push(`Line ${row.line}: ${(error as Error).message}`);
    }
  }
  const more = problems.splice(MOST_PROBLEMS).length;
  if (problems.length > 0)
    throw new Error([...problems, ...(more > 0 ? [`${more} more lines have problems.`] : [])].join("\n"));
  if (entries.length === 0) throw new Error("Expected entries below the header, found none. Move the file away.");

  const named = [
    ...figures,
    ...FIGURES.map((column) => header[columns[column][0]] ?? ""),
    ...rows.map((row) => cell(row, "currency")),
  ];
  const shown = [...(table.currencies ?? []), ...table.titles.flatMap(({ cells }) => cells.flatMap(currenciesIn))];
  const currency = currencyOf(named.flatMap(currenciesIn), shown, options.currency);
  const notes = [...(table.notes ?? [])];
  if (passed.length > 0)
    notes.push(`Lines with neither a date nor an amount were passed over: ${passed.slice(0, 20).join(", ")}.`);
  if (columns.balance.length === 0) {
    notes.push("It has no balance column, so the balances are computed.");
    return { name, currency, entries: withBalances(entries, statements), statements, notes };
  }
  // In one's own books a debit is money in, and on a bank's statement money out.
  const isBooks = columns.amount.length === 0 && fitsOnlyNegated(entries);
  if (isBooks) notes.push("Its debits raise the balance, so they count as money in.");
  return {
    name,
    currency,
    entries: inTimeOrder(isBooks ? negated(entries) : entries, options.order),
    statements,
    notes,
  };
}

/** Titles and number formats count only if the columns name none, and they agree. */
function currencyOf(named: readonly string[], shown: readonly string[], given?: string): string | undefined {
  const [own, others] = [named, shown].map((signs) => {
    const all = [...new Set(signs)];
    return all.some((code) => /^..D$|MXN/.test(code)) ? all.filter((sign) => sign !== "$") : all;
  });
  if (own.length > 1) throw new Error(`Expected one currency, found ${own.join(" and ")}. Make a ledger of each.`);
  return own[0] ?? (others.length === 1 ? others[0] : given);
}

function withBalances(entries: readonly Entry[], statements: readonly Statement[]): Entry[] {
  const [opening, closing] = ["opening", "closing"].map((label) => statedOnce(statements, label as Label)?.figures[0]);
  if (opening === undefined && closing === undefined) {
    throw new Error('Expected a balance column, found none. Add one, or a row "Opening balance" with its amount.');
  }
  let balanceCents = opening ?? entries.reduce((rest, { cents }) => rest - cents, closing as bigint);
  const listed = entries[0].date > entries[entries.length - 1].date ? entries.toReversed() : entries;
  return listed
    .toSorted((a, b) => a.date.localeCompare(b.date))
    .map((entry) => {
      balanceCents += entry.cents;
      return { ...entry, balanceCents };
    });
}

/** A file of several pages or months has rows for each, which say nothing of the whole. */
export function statedOnce(statements: readonly Statement[], label: Label): Statement | undefined {
  const found = statements.filter((statement) => statement.label === label && statement.figures.length > 0);
  return new Set(found.map(({ figures }) => figures.join())).size === 1 ? found[0] : undefined;
}
