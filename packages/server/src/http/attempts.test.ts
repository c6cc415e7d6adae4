import { expect, test } from "vitest";
import type { Task } from "../openai/task.ts";
import { Attempts } from "./attempts.ts";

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
  const retry = attempts.begin({ stream: false } as Task);
  attempts.end(first, false);
  expect(await retry).toBe(first);
});
