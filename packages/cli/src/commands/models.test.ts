import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { MockHub, REPO } from "../../../expert-store/src/hub/mock-hub.test-support.ts";
import { k3 } from "../cli.test-support.ts";

test("a pulled model is listed, and without a terminal it is removed only with --yes", async () => {
  const tiny = fixture("tiny");
  const hub = await MockHub.start(
    Object.fromEntries(readdirSync(tiny).map((name) => [name, readFileSync(join(tiny, name))])),
  );
  const [folder, env] = [join(scratchFolder(), "model"), { HF_ENDPOINT: hub.endpoint }];
  await k3(["pull", REPO, folder], { env });
  expect((await k3(["list"], { env })).stdout).toMatch(/\| acme\/model \| [\d.]+ MB .*model \|\n\nTotal: [\d.]+ MB/);
  const stdout = expect.stringMatching(/^Remove [\d.]+ MB of weights in .*model\nRemove .* of checksums/);
  expect(await k3(["rm", REPO], { env })).toEqual({ status: 1, stdout, stderr: expect.stringContaining("Add --yes") });
  expect(existsSync(folder)).toBe(true);
  expect(await k3(["rm", REPO, "--yes"], { env })).toMatchObject({ status: 0, stdout });
  expect(existsSync(folder)).toBe(false);
});
