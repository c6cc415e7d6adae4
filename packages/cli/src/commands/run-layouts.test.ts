import { cpSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { goldenCases } from "../../../../tools/golden.ts";
import { copyOfTiny, scratchFolder } from "../../../../tools/test-data.ts";
import { moveFiles, tinyInstall } from "../../../../tools/test-layouts.ts";
import { k3 } from "../cli.test-support.ts";

const golden = goldenCases.find(({ stopsAtEos }) => stopsAtEos);

function run(model, drives) {
  const flags = ["--exact", "--temperature", "0", "--max-tokens", "24", "--json"];
  return k3(["run", model, golden.text, ...flags, ...drives.flatMap((drive) => ["--drive", drive])]);
}

async function expectGolden(model, drives) {
  const { status, stdout, stderr } = await run(model, drives);
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ tokens: golden.greedyIds, finishReason: "stop" });
}

test("a deltafin install runs and tokenizes in place", async () => {
  const root = tinyInstall();
  await expectGolden(root, []);
  expect(JSON.parse((await k3(["tokenize", root], { input: golden.text })).stdout)).toEqual(golden.promptIds);
});

test("a deltafin install runs with its experts spread and mirrored", async () => {
  const root = tinyInstall();
  const [only, mirror] = [moveFiles(join(root, "k3-experts"), /E1\d\.bin$/), scratchFolder()];
  cpSync(join(root, "k3-experts"), mirror, { recursive: true });
  await expectGolden(root, [only, mirror]);
  expect(await run(root, [mirror])).toMatchObject({ status: 1, stderr: expect.stringContaining("70 of its 196") });
});

test("a checkpoint runs with its shards spread over folders", async () => {
  const model = copyOfTiny();
  const [flat, nested] = [moveFiles(model, /0000[135]-of/), scratchFolder()];
  moveFiles(model, /0000[89]-of/, join(nested, basename(model)));
  await expectGolden(model, [flat, nested]);
  expect(await run(model, [flat])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("folders with --drive"),
  });
});
