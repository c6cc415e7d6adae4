import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { copyOfTiny, scratchFolder } from "../../../tools/test-data.ts";
import { k3 } from "./cli.test-support.ts";

const ONLY_COMMANDER = `
  import { isBuiltin } from "node:module";
  export function resolve(name, context, next) {
    if (isBuiltin(name) || /^(\\.|file:|commander$)/.test(name)) return next(name, context);
    throw new Error("Loaded " + name);
  }`;

test("help loads no package but commander, so it answers at once", async () => {
  const [hooks, preload] = ["hooks.mjs", "preload.mjs"].map((name) => pathToFileURL(join(scratchFolder(), name)));
  writeFileSync(hooks, ONLY_COMMANDER);
  writeFileSync(preload, `import { register } from "node:module"; register(${JSON.stringify(hooks)});`);
  const env = { NODE_OPTIONS: `--import=${preload}` };
  expect(await k3(["--help"], { env })).toMatchObject({ status: 0, stdout: expect.stringContaining("Usage: k3") });
  expect(await k3(["state"], { env })).toMatchObject({ status: 1, stderr: expect.stringContaining("Loaded ") });
});

test.each([["chat"], ["serve", "--port", "0"]])(
  "k3 %s refuses a model without a tokenizer before it loads",
  async (command, ...flags) => {
    const folder = copyOfTiny();
    for (const file of ["tiktoken.model", "tokenizer_config.json"]) rmSync(join(folder, file));
    const { status, stderr } = await k3([command, folder, ...flags]);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/^k3: Expected a tokenizer in [^\n]*\n$/)]);
  },
);
