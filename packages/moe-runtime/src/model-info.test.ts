import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { copyOfTiny, fixture } from "../../../tools/test-data.ts";
import { inspectModel, ModelFiles } from "./model-info.ts";

test("a reply stops at the tokenizer's end token, even where the configs name another", async () => {
  const folder = copyOfTiny();
  writeFileSync(join(folder, "generation_config.json"), '{"eos_token_id": 7}');
  using info = await inspectModel(folder);
  expect([...ModelFiles.of(info).advice.stopTokens].sort()).toEqual([...info.tokenizer.stopTokens, 7].sort());
});

test("a prompt far beyond the context is refused without a count of all its tokens", async () => {
  using info = await inspectModel(fixture("tiny"));
  const content = "word ".repeat(6e6);
  for (const prompt of [content, { messages: [{ role: "user", content }] }]) {
    expect(() => info.encodePrompt(prompt)).toThrow(
      expect.objectContaining({ code: "context_length_exceeded", message: expect.stringContaining("found more") }),
    );
  }
});
