// JSON as Python's json.dumps(ensure_ascii=False) writes it, since that is the text the model was trained on.

/** No spaces, and keys in code point order at every depth: for tool declarations and schemas. */
export function sortedJson(value: unknown): string {
  return write(plain(value), true);
}

/** Python's default separators, and keys as they come: for arguments that were given as an object. */
export function spacedJson(value: unknown): string {
  return write(plain(value), false);
}

/** What the value would be after a trip over HTTP: no undefined, no dates, no class instances. */
function plain(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value));
}

function write(value: unknown, sorted: boolean): string {
  const [comma, colon] = sorted ? [",", ":"] : [", ", ": "];
  if (Array.isArray(value)) return `[${value.map((item) => write(item, sorted)).join(comma)}]`;
  if (typeof value === "object" && value !== null) {
    const entries = Object.entries(value);
    // UTF-8 bytes sort like code points. UTF-16 units do not.
    if (sorted) entries.sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    return `{${entries.map(([key, item]) => JSON.stringify(key) + colon + write(item, sorted)).join(comma)}}`;
  }
  if (typeof value === "number" && value !== 0 && Math.abs(value) < 1e-4) {
    return value.toExponential().replace(/e-(\d)$/, "e-0$1");
  }
  return JSON.stringify(value);
}
