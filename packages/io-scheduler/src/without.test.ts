import { expect, test } from "vitest";
import { without } from "./without.ts";

test.each([
  new Set([1, 2]),
  new Map([
    [1, "a"],
    [2, "b"],
  ]),
])("%o is replaced only when its last key goes", (all) => {
  expect(without(all, 1)).toBe(all);
  expect([...all.keys()]).toEqual([2]);
  const next = without(all, 2);
  expect(next).not.toBe(all);
  expect(next).toEqual(all);
  expect(next.size).toBe(0);
});
