import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { RequestProgress } from "./request-progress.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function begun(earlier, maxTokens = 32_768) {
  const progress = new RequestProgress("/page", earlier);
  progress.begin({ prompts: [Array(1000)], choicesPerPrompt: 1, maxTokens }, 100_000, 0);
  return progress;
}

test("a prompt's time left leaves out what was cached, and counts down between reports", () => {
  const progress = begun([]);
  expect(progress.state.step).toBe("waiting");
  progress.onPromptProgress(0.5);
  vi.advanceTimersByTime(10_000);
  progress.onPromptProgress(0.625);
  vi.advanceTimersByTime(4000);
  expect(progress.state).toMatchObject({ step: "prompt", secondsLeft: { low: 26, high: 26 } });
});

test.each([
  ["usual replies", [], 32_768, { low: 8, high: 3996 }],
  ["its limit", [], 150, { low: 8, high: 50 }],
  ["the earlier replies that were longer", [20, 400, 300, 200], 32_768, { low: 100, high: 300 }],
  ["its own length, once it is the longest", [20, 30, 40], 32_768, { low: 8, high: 116 }],
])("after 100 tokens at one a second, a reply's time left goes by %s", (_, earlier, limit, secondsLeft) => {
  const progress = begun(earlier, limit);
  for (let token = 0; token < 100; token++) {
    vi.advanceTimersByTime(1000);
    progress.onToken();
  }
  expect(progress.state).toMatchObject({ step: "decode", replyTokens: 100, tokensPerSecond: 1, secondsLeft });
});
