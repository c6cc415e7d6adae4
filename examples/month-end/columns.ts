// What a header's cells and a row's labels mean, in English, German, French and Spanish.
import { withoutCurrency } from "./amounts.ts";
import { wordsOf } from "./words.ts";

/** Where a header has several names of one column, the earliest here counts. All of a description's are joined. */
const NAMES = {
  date:
    "date, booking date, posting date, posted date, post date, transaction date, buchungstag, buchungsdatum, buchung, " +
    "datum, date comptable, date operation, fecha, fecha contable, fecha operacion, f operacion, " +
    "value date, valuta, valutadatum, wertstellung, date valeur, fecha valor, f valor",
  description:
    "description, transaction description, details, transaction details, narrative, particulars, payee, memo, text, " +
    "buchungstext, beschreibung, verwendungszweck, empfanger, auftraggeber empfanger, " +
    "begunstigter zahlungspflichtiger, libelle, libelle operation, intitule, concepto, descripcion, detalle",
  amount: "amount, transaction amount, betrag, umsatz, montant, importe, monto",
  debit:
    "debit, debits, debit amount, withdrawal, withdrawals, paid out, money out, soll, belastung, ausgaben, debe, cargo, cargos, debito",
  credit:
    "credit, credits, credit amount, deposit, deposits, paid in, money in, haben, gutschrift, einnahmen, haber, abono, abonos, credito",
  side: "debit credit, credit debit, dr cr, cr dr, d c, soll haben, s h, soll haben kennzeichen",
  balance: "balance, running balance, running bal, saldo, saldo nach buchung, kontostand, solde",
  currency: "currency, wahrung, devise, divisa, moneda",
};

export type Column = keyof typeof NAMES;
/** The places of each column's cells in a row. */
export type Columns = Record<Column, number[]>;

export const HEADER = "a header with date, description, amount (or debit and credit) and balance";

/** Undefined for a row that is no header. */
export function columnsOf(cells: readonly string[]): Columns | undefined {
  const names = cells.map((cell) =>
    wordsOf(withoutCurrency(cell.replace(/\([^()]*\)/g, ""))).replace(
      / (de l|de|d|euros?|eur|(en|in) euros?|en$|in$(?<!(paid|money) in))\b/g,
      "",
    ),
  );
  const entries = Object.entries(NAMES).map(([column, known]) => {
    const places = known.split(", ").map((name) => names.flatMap((given, at) => (given === name ? at : [])));
    return [column, column === "description" ? places.flat() : (places.find(({ length }) => length > 0) ?? [])];
  });
  const columns: Columns = Object.fromEntries(entries);
  const has = (column: Column): boolean => columns[column].length > 0;
  if (!has("date") || !has("description") || !(has("amount") || (has("debit") && has("credit")))) return undefined;
  const twice = (["date", "amount", "debit", "credit", "balance"] as const).find((name) => columns[name].length > 1);
  if (twice) throw new Error(`Expected one ${twice} column, found ${columns[twice].length}. Rename the others.`);
  return columns;
}

const LABELS = {
  opening:
    /^((opening|beginning|starting|previous) balance|(balance )?(brought forward|b f)|anfangs(saldo|bestand)|alter (kontostand|saldo)|(saldo)?vortrag|eroffnungssaldo|ancien solde|solde (initial|precedent|d ouverture)|saldo (inicial|anterior))\b/,
  closing:
    /^((closing|ending|final|new) balance|(balance )?(carried forward|c f)|end(saldo|bestand)|schlusssaldo|neuer (kontostand|saldo)|nouveau solde|solde (final|de cloture)|saldo final)\b/,
  total: /^((grand |sub ?|sous )?totals?|totale[sn]?|totaux|sum|(zwischen|gesamt|end)?summen?|gesamt|suma)\b/,
};

export type Label = keyof typeof LABELS;

/** What a row says that it is, if not an entry. */
export function labelOf(cells: readonly string[]): Label | undefined {
  const texts = cells.filter((cell) => /\p{L}/u.test(cell)).map(wordsOf);
  return (Object.keys(LABELS) as Label[]).find((label) => texts.some((text) => LABELS[label].test(text)));
}
