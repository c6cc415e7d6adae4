// JSON that comes from a request.

/** A message has about five. Checking millions of wrong ones would take gigabytes. */
export const MAX_VALUES = 100_000;
/** Tool schemas nest a dozen deep. Thousands of levels would overflow the stack of whatever walks the value. */
export const MAX_NESTING = 64;

export const isObject = (value: unknown): boolean =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Throws a TypeError for a value beyond the limits, which one that holds itself is. */
export function checkSize(value: unknown, what: string): void {
  let count = 0;
  function visit(item: unknown, depth: number): void {
    if (++count > MAX_VALUES)
      throw new TypeError(`Expected ${what} of at most ${MAX_VALUES} JSON values, found more. Shorten it.`);
    if (typeof item !== "object" || item === null) return;
    if (depth > MAX_NESTING)
      throw new TypeError(`Expected ${what} nested at most ${MAX_NESTING} deep, found more. Flatten it.`);
    for (const inner of Array.isArray(item) ? item : Object.values(item)) visit(inner, depth + 1);
  }
  visit(value, 1);
}

export function preview(value: unknown): string {
  const json = JSON.stringify(value) ?? "nothing";
  return json.length > 60 ? `${json.slice(0, 60)}...` : json;
}
