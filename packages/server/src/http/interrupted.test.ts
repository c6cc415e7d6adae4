import { expect, onTestFinished, test, vi } from "vitest";
import type { PreparedRequest } from "../answers/request.ts";
import { InterruptedAnswers, KEPT_MS } from "./interrupted.ts";

test.each([
  [257, 1],
  [3, 200_000],
])("of %i abandoned answers with %i tokens, the oldest is forgotten", async (count, tokens) => {
  const answers = new InterruptedAnswers();
  const begin = (seed) => answers.begin({ seed } as PreparedRequest);
  for (let seed = 0; seed < count; seed++) {
    const answer = await begin(seed);
    for (let token = 0; token < tokens; token++) answer.tokens.push({ choice: 0, token });
    answers.end(answer, false);
  }
  expect([(await begin(0)).tokens.length, (await begin(1)).tokens.length]).toEqual([0, tokens]);
});

test("a retry that overtakes the disconnect still gets the answer", async () => {
  const answers = new InterruptedAnswers();
  const first = await answers.begin({} as PreparedRequest);
  first.tokens.push({ choice: 0, token: 1 });
  const retry = answers.begin({} as PreparedRequest, true);
  answers.end(first, false);
  expect(await retry).toBe(first);
});

async function abandon(answers, request) {
  const answer = await answers.begin(request, false);
  answer.tokens.push({ choice: 0, token: 1 });
  answers.end(answer, false);
  return answer;
}

test("asking again without a seed starts afresh, and the rejected answer is gone", async () => {
  const answers = new InterruptedAnswers();
  const rejected = await abandon(answers, {});
  const again = await answers.begin({} as PreparedRequest, false);
  expect([again.tokens, again.seed === rejected.seed]).toEqual([[], false]);
  answers.end(again, false);
  expect((await answers.begin({} as PreparedRequest, true)).tokens).toEqual([]);
});

test("a retry keeps its first try's date, and another salt gets nothing", async () => {
  const answers = new InterruptedAnswers();
  await abandon(answers, { chat: { now: "2026-01-15" }, prompts: [[15]] });
  const later = { chat: { now: "2026-01-16" }, prompts: [[16]] };
  expect((await answers.begin({ ...later, options: { cacheSalt: "other" } }, true)).tokens).toEqual([]);
  expect(await answers.begin(later, true)).toMatchObject({ now: "2026-01-15", tokens: [{ token: 1 }] });
});

test("a kept answer expires", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const answers = new InterruptedAnswers();
  await abandon(answers, { seed: 1 });
  vi.advanceTimersByTime(KEPT_MS + 1);
  expect((await answers.begin({ seed: 1 } as PreparedRequest, true)).tokens).toEqual([]);
});
