import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { scratchFolder } from "../test-data.ts";
import { assertCurrent, buildPrebuilt, releasedPrebuilts } from "./prebuilt.ts";
import { readPackages } from "./workspace.ts";

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** CUDA's addon, which includes a header of Metal's, and a stand-in for the compiler. */
function workspace() {
  const metal = { folder: scratchFolder(), manifest: { name: "@k3-engine/metal-kernels" } };
  const dependencies = { [metal.manifest.name]: "workspace:*" };
  const cuda = { folder: scratchFolder(), manifest: { name: "@k3-engine/cuda-kernels", dependencies } };
  const [source, header] = [join(cuda.folder, "native/addon.cc"), join(metal.folder, "native/gpu/device.h")];
  for (const path of [source, header]) write(path, "first");
  const [prebuilt] = releasedPrebuilts([cuda]);
  return { all: [metal, cuda], prebuilt, source, header, compile: vi.fn(async () => write(prebuilt.path, "")) };
}

test("a release has each addon for every platform that can use it", () => {
  expect(
    releasedPrebuilts(readPackages())
      .map(({ name, platform }) => `${platform}/${name}`)
      .sort(),
  ).toEqual([
    ...["cpu", "io", "metal"].map((name) => `darwin-arm64/${name}`),
    ...["cpu", "cuda", "io"].map((name) => `linux-arm64/${name}`),
    ...["cpu", "cuda", "io"].map((name) => `linux-x64/${name}`),
  ]);
});

test("an addon that is missing, or of unknown sources, is refused", async () => {
  const { all, prebuilt, compile } = workspace();
  expect(() => assertCurrent(prebuilt, all)).toThrow(/found none/);
  await compile();
  expect(() => assertCurrent(prebuilt, all)).toThrow(/other sources/);
});

test.each(["source", "header"])(
  "a changed %s makes the addon stale, and only then is it compiled again",
  async (file) => {
    const { all, prebuilt, compile, ...paths } = workspace();
    await buildPrebuilt(prebuilt, all, compile);
    await buildPrebuilt(prebuilt, all, compile);
    write(paths[file], "second");
    expect(() => assertCurrent(prebuilt, all)).toThrow(/other sources/);
    await buildPrebuilt(prebuilt, all, compile);
    assertCurrent(prebuilt, all);
    expect(compile).toHaveBeenCalledTimes(2);
  },
);

test("a source that changes under the compiler leaves the addon stale", async () => {
  const { all, prebuilt, source, compile } = workspace();
  await buildPrebuilt(prebuilt, all, () => compile().then(() => write(source, "second")));
  expect(() => assertCurrent(prebuilt, all)).toThrow(/other sources/);
});
