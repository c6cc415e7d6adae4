// What the tests hand to the raw addons. A crash ends the test's process, and so fails it.
import { expect } from "vitest";

const OTHER_TYPES = [undefined, null, true, 1n, Symbol("odd"), {}];

export const NOT_WHOLE = [...OTHER_TYPES, "1", [1], Number.NaN, -1, 0.5, 2 ** 53, 2 ** 64, Infinity, -Infinity];
export const NOT_TEXT = [...OTHER_TYPES, 1, [], new Uint8Array(8)];
export const NOT_FUNCTIONS = [...NOT_TEXT, "text"];
export const NOT_VIEWS = [...OTHER_TYPES, 1, "text", [0], new ArrayBuffer(8), Object.create(Uint8Array.prototype)];
export const NOT_WORDS = [...NOT_VIEWS, new Uint8Array(17).subarray(1), new BigInt64Array(1)];
/** The last has four thousand million holes. */
export const NOT_LISTS = [...OTHER_TYPES, 1, "text", { length: 1 }, new Array(2 ** 32 - 1)];

export function resizable(byteLength: number): ArrayBuffer {
  return Reflect.construct(ArrayBuffer, [byteLength, { maxByteLength: byteLength }]);
}

export function detach(buffer: ArrayBufferLike): void {
  structuredClone(buffer, { transfer: [buffer as ArrayBuffer] });
}

/** A list that does `action` while its last item is read. */
export function listThat<T>(action: () => void, ...items: T[]): T[] {
  const get = (): T => {
    action();
    return items[items.length - 1];
  };
  return Object.defineProperty([...items], items.length - 1, { get });
}

/** Each of `bad[i]`, in place of `good[i]`, must draw an error in our own words. Then `good` must be accepted. */
export function expectRefusals<T>(call: (...args: never[]) => T, good: unknown[], ...bad: unknown[][]): T {
  for (const [place, values] of bad.entries()) {
    for (const [index, value] of values.entries()) {
      const args = good.map((one, at) => (at === place ? value : one)) as never[];
      expect(() => call(...args), `bad value ${index} for argument ${place}`).toThrow(/^Expected /);
    }
  }
  return call(...(good as never[]));
}
