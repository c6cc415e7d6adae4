// A package as npm installs it, with the real loader and builder around an addon of a few lines.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { repository } from "../fixtures.ts";
import { scratchFolder } from "../test-data.ts";
import { hostPlatform } from "./load.ts";

const SOURCE = `#include <node_api.h>
NAPI_MODULE_INIT() { (void)exports; napi_value answer; napi_create_int32(env, 42, &answer); return answer; }`;
const USE = `import { loadNative } from "./dist/load.js";
try { console.log(loadNative("io", new URL(".", import.meta.url))); } catch (error) { console.log(error.message); }`;
const PREBUILT = `prebuilt/${hostPlatform()}/io.node`;
const LOCAL = "build/Release/io.node";
const NO_COMPILER = { CXX: "no-such-compiler" };

function installed(name = "@k3-engine/io-scheduler") {
  const folder = join(scratchFolder(), "it's a $folder");
  const write = (path, text) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  };
  write("package.json", JSON.stringify({ name, type: "module" }));
  write("native/addon.cc", SOURCE);
  write("use.js", USE);
  symlinkSync(join(repository, "packages/io-scheduler/node_modules"), join(folder, "node_modules"));
  buildSync({
    entryPoints: { "build-addon": "tools/addon/fallback.ts", load: "tools/addon/load.ts" },
    absWorkingDir: repository,
    outdir: join(folder, "dist"),
    bundle: true,
    platform: "node",
    format: "esm",
  });
  const node = (args, env) =>
    spawnSync(process.execPath, args, { cwd: folder, env: { ...process.env, ...env }, encoding: "utf8" });
  return {
    folder,
    write,
    use: () => node(["use.js"]).stdout.trim(),
    build: (env) => node(["dist/build-addon.js"], env),
    installScript: (env) => node(["dist/build-addon.js", "--if-needed"], env),
  };
}

test("without a compiler the install succeeds, and the loader's remedy works as it is printed", () => {
  const { use, build, installScript } = installed();
  const stderr = expect.stringMatching(/Cannot run the C\+\+ compiler "no-such-compiler". Install g\+\+/);
  expect(installScript(NO_COMPILER)).toMatchObject({ status: 0, stderr });
  expect(build(NO_COMPILER)).toMatchObject({ status: 1, stderr });
  const message = use();
  expect(message).toContain(`io.node for ${hostPlatform()}, found none.`);
  expect(spawnSync(message.split("compile it: ")[1], { shell: true, cwd: scratchFolder() }).status).toBe(0);
  expect(use()).toBe("42");
});

test("a prebuilt addon that does not load is explained, and compiled by the install", () => {
  const { use, write, installScript } = installed();
  write(PREBUILT, "not a library");
  expect(use()).toMatch(/found one that does not load \(.*io\.node.+\)\. Install g\+\+/);
  expect(installScript().status).toBe(0);
  expect(use()).toBe("42");
});

test("a prebuilt addon needs no build, yields to a local one, and stands in for a broken one", () => {
  const { folder, use, write, build, installScript } = installed();
  build();
  write(PREBUILT, "");
  renameSync(join(folder, LOCAL), join(folder, PREBUILT));
  expect(installScript()).toMatchObject({ status: 0, stderr: "" });
  expect([use(), existsSync(join(folder, LOCAL))]).toEqual(["42", false]);
  write("native/addon.cc", SOURCE.replace("42", "43"));
  build();
  expect(use()).toBe("43");
  write(LOCAL, "from another machine");
  expect(use()).toBe("42");
});

test("the install leaves out an addon that this system cannot use", () => {
  const { installScript } = installed(`@k3-engine/${process.platform === "darwin" ? "cuda" : "metal"}-kernels`);
  expect(installScript()).toMatchObject({ status: 0, stderr: "" });
});

test("a checkout is sent to its own setup", () => {
  const { use, write } = installed();
  write("src/index.ts", "");
  expect(use()).toMatch(/found none. Run scripts\/setup/);
});
