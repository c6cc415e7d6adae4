// Dates and amounts, as ledgers write them. Whatever could be read in two ways is an error.

/** Only the year-first order is the same in all countries. */
export function parseDate(text: string): string | undefined {
  const [, year, month = "", day = ""] = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]\d\d?:\d\d.*)?$/.exec(text) ?? [];
  const date = `${year}-${month.padStart(2, "0")}-${day.padStart(2, "0")}`;
  return new Date(date).toJSON()?.startsWith(date) ? date : undefined;
}

export function dateOf(text: string): string {
  const date = parseDate(text);
  if (date) return date;
  throw new Error(`Expected a date such as 2026-11-30, found ${JSON.stringify(text)}. Write it as YYYY-MM-DD.`);
}

/** Takes -1234.5, 1,234.50, 1.234,50 and (12.00), but not 1,234 or 1.234, which countries read differently. */
export function centsOf(text: string): bigint {
  const plain = text.replace(/^\((.*)\)$/, "-$1").replace(/^\u2212/, "-");
  const [, sign, whole, group, point, decimals = ""] =
    /^([-+]?)(\d+|[1-9]\d{0,2}([,.'’\s])\d{3}(?:\3\d{3})*)(?:([.,])(\d\d?))?$/.exec(plain) ?? [];
  if (whole === undefined || (group && group === point) || /^[-+]?\d+[.,]\d{3}$/.test(plain)) {
    throw new Error(
      `Expected an amount such as -1234.50, found ${JSON.stringify(text)}. Write it with two decimals and no currency.`,
    );
  }
  return BigInt(`${sign}${whole.replace(/\D/g, "")}${decimals.padEnd(2, "0")}`);
}

export function money(cents: bigint): string {
  const size = cents < 0n ? -cents : cents;
  return `${cents < 0n ? "-" : ""}${size / 100n}.${String(size % 100n).padStart(2, "0")}`;
}
