// Amounts and currencies, as ledgers write them. Whatever could be read in two ways is an error.

export const DECIMALS = ["point", "comma"] as const;
export type Decimal = (typeof DECIMALS)[number];

export const CURRENCIES: readonly string[] = Intl.supportedValuesOf("currency");
const CODES: Record<string, string> = { "€": "EUR", "£": "GBP", US$: "USD", Euro: "EUR", EURO: "EUR" };
const SYMBOLS: Record<string, string> = { EUR: "€", GBP: "£", $: "$" };
const CURRENCY = new RegExp(
  `(?<![A-Za-z])(?:(?:${CURRENCIES.join("|")}|Euro|EURO)(?![A-Za-z])|[A-Z]{1,2}\\$)|\\p{Sc}`,
  "gu",
);
/** Debit and credit, and Soll and Haben. */
export const [DEBIT, CREDIT] = [/^(dr?|s|soll|debit|debe)$/i, /^(cr?|h|haben|credit|haber)$/i];

/** As ISO codes, or as signs where those stand for several. */
export function currenciesIn(text: string): string[] {
  return (text.match(CURRENCY) ?? []).map((sign) => CODES[sign] ?? sign);
}

export const withoutCurrency = (text: string): string => text.replace(CURRENCY, "").trim();

/** Spreadsheets show a dash for nothing. */
export const isBlank = (text: string): boolean => /^[-–—]?$/.test(withoutCurrency(text));

/** The mark that a ledger's amounts show to be their decimal one. */
export function decimalOf(texts: readonly string[]): Decimal | undefined {
  const marks = new Set(texts.flatMap((text) => /\d([.,])\d\d?(?![\d.,])/.exec(text)?.[1] ?? []));
  return marks.size !== 1 ? undefined : marks.has(".") ? "point" : "comma";
}

/** Takes -1234.5, 1,234.50, 1.234,50 €, (12.00), 12.00- and 12.00 DR. Only `decimal` can say what 1,234 is. */
export function centsOf(text: string, decimal?: Decimal): bigint {
  const plain = withoutCurrency(text.normalize("NFKC"))
    .replace(/(?<![\d.,])\d(?:[.,]\d+)?E[-+]?\d\d?$/i, (number) => Number(number.replace(",", ".")).toFixed(6))
    .replace(/[−–]/, "-")
    .replace(/^\((.*)\)$|^([^-]*)-$/, "-$1$2")
    .replace(/^([\d.,\s]+)([a-z]+)$/i, (all, size, side) =>
      DEBIT.test(side) ? `-${size}` : CREDIT.test(side) ? size : all,
    )
    .trim();
  const [, sign, whole = "", group, point, decimals = ""] =
    /^([-+]?)\s*(?:([1-9]\d{0,2}([,.'’\s])(?:\d\d\3)*\d{3}(?:\3\d{3})*|\d+)|(?=[.,]))(?:([.,])(\d+))?$/.exec(plain) ??
    [];
  const refuse = (remedy: string): Error =>
    new Error(`Expected an amount such as -1234.50, found ${JSON.stringify(text)}. ${remedy}`);
  if (sign === undefined || whole.length > 30 || (group && group === point)) throw refuse("Write it as a number.");
  const mayBeDecimal = !point && /^\d+[.,]\d{3}$/.test(whole);
  if (mayBeDecimal && !decimal) throw refuse("Say which mark is the decimal one: --decimal point or --decimal comma.");
  const isFraction = mayBeDecimal && group === (decimal === "point" ? "." : ",");
  const [units, fraction] = isFraction ? whole.split(group) : [whole.replace(/\D/g, ""), decimals];
  // Programs that add floats write 0.30000000000000004.
  const cents = 100 * Number(`0.${fraction}`);
  if (Math.abs(cents - Math.round(cents)) > 1e-5) throw refuse("Round it to whole cents.");
  return (sign === "-" ? -1n : 1n) * (100n * BigInt(units) + BigInt(Math.round(cents)));
}

export const sizeOf = (cents: bigint): bigint => (cents < 0n ? -cents : cents);

export function money(cents: bigint, currency = ""): string {
  const size = `${(sizeOf(cents) / 100n).toLocaleString("en")}.${String(sizeOf(cents) % 100n).padStart(2, "0")}`;
  return `${cents < 0n ? "-" : ""}${SYMBOLS[currency] ?? (currency && `${currency}\u00a0`)}${size}`;
}
