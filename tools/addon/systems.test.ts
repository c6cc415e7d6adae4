import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { repository, scratchFolder } from "../test-data.ts";
import { loadNative, rosettaWarning } from "./load.ts";

vi.mock("node:os", async (original) => ({ ...(await original()), cpus: vi.fn() }));
afterEach(() => vi.restoreAllMocks());

test.each([
  ["x64", "VirtualApple @ 2.50GHz", true],
  ["x64", "Apple M3 Max", true],
  ["x64", "Intel(R) Core(TM) i9-9880H", false],
  ["arm64", "Apple M3 Max", false],
])("a Mac's %s Node on %s: Rosetta is %s", (arch, model, isRosetta) => {
  vi.spyOn(process, "platform", "get").mockReturnValue("darwin");
  vi.spyOn(process, "arch", "get").mockReturnValue(arch);
  cpus.mockReturnValue([{ model }]);
  expect(rosettaWarning() !== undefined).toBe(isRosetta);
  expect(() => loadNative("none", new URL(".", import.meta.url))).toThrow(isRosetta ? /arm64 build/ : /compile it/);
});

test.each([
  ["darwin-x64", 1, true],
  ["darwin-x64", 0, false],
  ["darwin-arm64", 1, false],
])("set-up with a %s Node and hw.optional.arm64 = %i names Rosetta: %s", (platform, isArm, isRosetta) => {
  const folder = scratchFolder();
  for (const name of ["scripts", "node_modules"]) mkdirSync(join(folder, name));
  copyFileSync(join(repository, "scripts/setup"), join(folder, "scripts/setup"));
  for (const [name, output] of Object.entries({ node: platform, sysctl: isArm, npx: "" }))
    writeFileSync(join(folder, name), `#!/bin/sh\necho ${output}\n`, { mode: 0o755 });
  const env = { PATH: `${folder}:${process.env.PATH}` };
  const { status, stderr } = spawnSync(join(folder, "scripts/setup"), { env, encoding: "utf8" });
  expect([status, /Rosetta.*arm64 build/s.test(stderr)]).toEqual([0, isRosetta]);
});

test("the build leaves out an addon that this system cannot use", () => {
  const folder = scratchFolder();
  const args = [join(repository, "tools/build-addon.ts"), process.platform === "darwin" ? "cuda" : "metal"];
  const { status, stderr } = spawnSync(join(repository, "node_modules/.bin/tsx"), args, {
    cwd: folder,
    encoding: "utf8",
  });
  expect([status, stderr, readdirSync(folder)]).toEqual([0, expect.stringMatching(/of no use/), []]);
});
