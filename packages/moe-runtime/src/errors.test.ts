import { expect, test } from "vitest";
import { fixture } from "../../../tools/test-data.ts";
import { inspectModel, isMachineLimit, loadModel } from "./index.ts";

test("a refusal for this machine's limits is told apart from a bad request", async () => {
  using info = await inspectModel(fixture("architectures/qwen3-moe"), { context: 8 });
  const refusalOf = async (ids) => info.encodePrompt(ids);
  const prompts = [Array(8).fill(5), Array(info.modelContextLimit).fill(5), [], [-1]];
  const errors = await Promise.all(
    [...prompts.map(refusalOf), loadModel(info, { memory: 1e6 })].map((p) => p.catch((e) => e)),
  );
  expect(errors.map(({ name }) => name)).toEqual([...Array(4).fill("RequestError"), "MemoryError"]);
  expect(errors.map(isMachineLimit)).toEqual([true, false, false, false, true]);
  expect(isMachineLimit(new Error("wrapped", { cause: errors[0] }))).toBe(true);
});
