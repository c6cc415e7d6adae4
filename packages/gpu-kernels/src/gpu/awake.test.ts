import { expect, onTestFinished, test, vi } from "vitest";
import { Awake } from "./awake.ts";

test("polls once a turn until a moment after the last call, and then lets the event loop sleep", () => {
  const turns = [];
  let nowMs = 0;
  vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  vi.spyOn(globalThis, "setImmediate").mockImplementation((poll) => turns.push(poll));
  onTestFinished(() => vi.restoreAllMocks());
  const awake = new Awake();
  const pending = [0, 1, 2, 3, 4, 5].map((ms) => {
    nowMs = ms;
    turns.pop()?.();
    if (ms < 2 || ms === 5) awake.extend();
    return turns.length;
  });
  expect(pending).toEqual([1, 1, 1, 0, 0, 1]);
});
