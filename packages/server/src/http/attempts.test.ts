import { expect, onTestFinished, test, vi } from "vitest";
import type { Task } from "../openai/task.ts";
import { Attempts, KEPT_MS } from "./attempts.ts";

test.each([
  [257, 1],
  [3, 200_000],
])("of %i abandoned attempts with %i tokens, the oldest is forgotten", async (count, tokens) => {
  const attempts = new Attempts();
  const begin = (seed) => attempts.begin({ seed } as Task);
  for (let seed = 0; seed < count; seed++) {
    const attempt = await begin(seed);
    for (let token = 0; token < tokens; token++) attempt.draws.push({ choice: 0, token });
    attempts.end(attempt, false);
  }
  expect([(await begin(0)).draws.length, (await begin(1)).draws.length]).toEqual([0, tokens]);
});

test("a retry that overtakes the disconnect still gets the attempt", async () => {
  const attempts = new Attempts();
  const first = await attempts.begin({ stream: true } as Task);
  first.draws.push({ choice: 0, token: 1 });
  const retry = attempts.begin({ stream: false } as Task, true);
  attempts.end(first, false);
  expect(await retry).toBe(first);
});

async function abandon(attempts, task) {
  const attempt = await attempts.begin(task, false);
  attempt.draws.push({ choice: 0, token: 1 });
  attempts.end(attempt, false);
  return attempt;
}

test("asking again without a seed starts afresh, and the rejected answer is gone", async () => {
  const attempts = new Attempts();
  const rejected = await abandon(attempts, {});
  const again = await attempts.begin({} as Task, false);
  expect([again.draws, again.seed === rejected.seed]).toEqual([[], false]);
  attempts.end(again, false);
  expect((await attempts.begin({} as Task, true)).draws).toEqual([]);
});

test("a retry keeps its first try's date, and another salt gets nothing", async () => {
  const attempts = new Attempts();
  await abandon(attempts, { chat: { now: "2026-01-15" }, prompts: [[15]] });
  const later = { chat: { now: "2026-01-16" }, prompts: [[16]] };
  expect((await attempts.begin({ ...later, cacheSalt: "other" }, true)).draws).toEqual([]);
  expect(await attempts.begin(later, true)).toMatchObject({ now: "2026-01-15", draws: [{ token: 1 }] });
});

test("a kept attempt expires", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const attempts = new Attempts();
  await abandon(attempts, { seed: 1 });
  vi.advanceTimersByTime(KEPT_MS);
  expect((await attempts.begin({ seed: 1 } as Task, true)).draws).toEqual([]);
});
