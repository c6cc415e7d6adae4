// Small string helpers that every vocabulary needs.

/** The text's UTF-8, one byte in each character. ASCII is already that. */
export function utf8Bytes(text: string): string {
  return /[\u0080-\uffff]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

/** A pattern for the longest of `names` that starts at a position. With no names it matches nothing. */
export function anyOf(names: Iterable<string>): string {
  const longestFirst = [...names].sort((a, b) => b.length - a.length);
  return longestFirst.map((name) => name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|") || "(?!)";
}

/** Half of a surrogate pair becomes U+FFFD. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "\ufffd");
}
