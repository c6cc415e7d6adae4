import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { anySignal } from "./signals.ts";

test("a signal follows its sources until it is disposed of", () => {
  const source = new AbortController();
  const [kept, dropped] = [anySignal(undefined, source.signal), anySignal(source.signal)];
  expect(getEventListeners(source.signal, "abort")).toHaveLength(1);
  dropped[Symbol.dispose]();
  source.abort("why");
  const late = anySignal(source.signal);
  expect([kept, dropped, late].map(({ signal }) => signal.reason)).toEqual(["why", undefined, "why"]);
});
