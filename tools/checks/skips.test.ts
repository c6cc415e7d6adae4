import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { repository } from "../fixtures.ts";
import { unexpectedSkips } from "./skips.ts";

test("a skip is expected only on a machine that may lack what the test needs", () => {
  const skipped = ["packages/cli/src/rig.test.ts > on the rig > fails", "tools/a.test.ts > on this machine's GPU > b"];
  expect(unexpectedSkips("linux-container", skipped)).toEqual([]);
  expect(unexpectedSkips("linux", skipped)).toEqual([skipped[0]]);
  expect(unexpectedSkips("linux-nvidia", skipped)).toEqual(skipped);
});

test("a run without the real tokenizer fails", () => {
  const args = ["node_modules/vitest/vitest.mjs", "run", "packages/tokenizer/src/kimi/release.test.ts"];
  const env = { ...process.env, K3_MACHINE: "linux", K3_TEST_DATA: "nowhere" };
  const { status, stderr } = spawnSync(process.execPath, args, { cwd: repository, env, encoding: "utf8" });
  expect(stderr).toContain("release.test.ts > the released tokenizer >");
  expect(status).toBe(1);
});
