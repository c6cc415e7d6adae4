import { expect, onTestFinished, test, vi } from "vitest";
import { k3 } from "../cli.test-support.ts";
import { reportCut } from "./reply.ts";

const chat = ["demo", "--seed", "1", "--threads", "1"];

test.each([
  [["run", "--chat"], ["--context", "170"], 1, "by the context of 170 tokens"],
  [["run", "--chat"], ["--max-tokens", "5"], 0, "at 5 tokens"],
  [["chat"], ["--context", "170"], 1, "by the context of 170 tokens"],
  [["chat"], ["--max-tokens", "5"], 0, "at 5 tokens"],
])("a reply of %j that is cut with %j gives status %i", async (command, flags, status, cause) => {
  const outcome = await k3([...command, ...chat, ...flags], { input: "Hello" });
  expect(outcome).toMatchObject({ status, stderr: expect.stringContaining(`cut short ${cause}`) });
});

test.each([
  ["default", {}, true],
  ["context", { maxTokens: 9 }, true],
  ["context", { maxTokens: 9, context: 8 }, false],
  [undefined, {}, false],
])("a cut by %s with %j is a failure: %s", (cutBy, flags, isFailure) => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  expect(reportCut({ cutBy, tokens: [], stats: { promptTokens: 8 } }, flags)).toBe(isFailure);
});
