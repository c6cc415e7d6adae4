// Compiles what a release needs for every platform, and packs the built packages into build/tarballs.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../fixtures.ts";
import { pack } from "./pack.ts";
import { assertCurrent, buildPrebuilt, releasedPrebuilts } from "./prebuilt.ts";
import { readPackages, run } from "./workspace.ts";

const TARBALLS = join(repository, "build/tarballs");

try {
  rmSync(TARBALLS, { recursive: true, force: true });
  const all = readPackages();
  const prebuilts = releasedPrebuilts(all);
  console.error("Compiling the CUDA kernels.");
  // Naming nvcc makes its absence an error.
  const withNvcc = { ...process.env, NVCC: process.env.NVCC || "nvcc" };
  await run(repository, ["node_modules/.bin/tsx", "packages/cuda-kernels/scripts/compile.ts"], withNvcc);
  for (const prebuilt of prebuilts) await buildPrebuilt(prebuilt, all);
  for (const prebuilt of prebuilts) assertCurrent(prebuilt, all);
  console.log(Object.values(await pack(all, prebuilts, TARBALLS)).join("\n"));
} catch (error) {
  console.error(`Nothing was packed. ${(error as Error).message}`);
  process.exit(1);
}
