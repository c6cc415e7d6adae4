import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { fixture, repository } from "../tools/test-data.ts";

test("the example generates", () => {
  const args = ["--import", "tsx", "examples/generate.ts", fixture("tiny"), "pi"];
  expect(execFileSync(process.execPath, args, { cwd: repository, encoding: "utf8" })).toMatch(
    /^~.*\n24 tokens, 1\d\d experts read\n$/s,
  );
});
