// JSON that comes from a request, and the limits on its size.

/** A message has about five. Checking millions of wrong ones would take gigabytes. */
export const MAX_VALUES = 100_000;
/** Tool schemas nest a dozen deep. Thousands of levels would overflow the stack of whatever walks the value. */
export const MAX_NESTING = 64;

export const isObject = (value: unknown): boolean =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Adds up a chat, and throws a TypeError once it is beyond the limits, as one that holds itself is. */
export class JsonSize {
  characters = 0;
  #values = 0;

  count(depth: number): void {
    if (++this.#values > MAX_VALUES) {
      throw new TypeError(
        `Expected a chat of at most ${MAX_VALUES} JSON values, with its calls' arguments, found more. Shorten it.`,
      );
    }
    if (depth > MAX_NESTING) {
      throw new TypeError(`Expected a chat nested at most ${MAX_NESTING} deep, found more. Flatten it.`);
    }
  }

  add(value: unknown, depth = 0): void {
    const isNested = typeof value === "object" && value !== null && !ArrayBuffer.isView(value);
    this.count(isNested ? depth + 1 : depth);
    if (typeof value === "string") this.characters += value.length;
    if (!isNested) return;
    if (!Array.isArray(value)) for (const key of Object.keys(value)) this.characters += key.length;
    for (const inner of Array.isArray(value) ? value : Object.values(value)) this.add(inner, depth + 1);
  }
}

export function preview(value: unknown): string {
  const plain = (_: string, item: unknown): unknown =>
    typeof item === "bigint" ? String(item) : item instanceof Map ? Object.fromEntries(item) : item;
  const json = JSON.stringify(value, plain) ?? "nothing";
  return json.length > 60 ? `${json.slice(0, 60)}...` : json;
}
