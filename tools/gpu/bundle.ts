// Fills build/gpu-kit with all that a GPU machine needs beside Node and this repository's tracked files.
// Build the addons first. Then, from the repository's root on that machine:
//   node build/gpu-kit/check.mjs cuda
//   node build/gpu-kit/kernels.mjs
//   node build/gpu-kit/tower.mjs cuda
//   node build/gpu-kit/k3.mjs run demo "It was"
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { readProgram } from "@k3-engine/gpu-kernels";
import { build, type Plugin } from "esbuild";
import { readCompiled } from "../../packages/cuda-kernels/src/compiled.ts";
import { repository } from "../fixtures.ts";

const KIT = join(repository, "build/gpu-kit");
const PROGRAMS = {
  "k3.mjs": "packages/cli/src/main.ts",
  "check.mjs": "tools/gpu/check.ts",
  "kernels.mjs": "benchmarks/gpu/kernels.ts",
  "tower.mjs": "benchmarks/tower/run.ts",
  "packages/moe-runtime/src/backends/gpu-trial.js": "packages/moe-runtime/src/backends/trial-child.ts",
};
/** What a package reads at run time. */
const ASSETS = ["package.json", "build/Release", "build/kernels.fatbin", "build/kernels.json", "kernels"];
/** These look for fixtures or the demo, which the kit leaves in the repository. */
const USES_TRACKED_DATA = /^(tools|benchmarks)\/|\/model-name\.ts$/;

const BANNER = `import { createRequire as kitRequire } from "node:module";
import { pathToFileURL as kitFileUrl } from "node:url";
const require = kitRequire(import.meta.url);`;

/** Lets each module believe that it still lies where its source does, in the kit or in the working directory. */
function keepPlaces(outfile: string): Plugin {
  return {
    name: "keep-places",
    setup(bundler) {
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        const source = relative(repository, path);
        const url = USES_TRACKED_DATA.test(source)
          ? `kitFileUrl(${JSON.stringify(source)}).href`
          : `new URL(${JSON.stringify(relative(dirname(outfile), join(KIT, source)))}, import.meta.url).href`;
        return { loader: "ts", contents: readFileSync(path, "utf8").replaceAll("import.meta.url", url) };
      });
    },
  };
}

rmSync(KIT, { recursive: true, force: true });
for (const name of readdirSync(join(repository, "packages"))) {
  for (const asset of ASSETS.map((path) => join("packages", name, path))) {
    if (existsSync(join(repository, asset))) cpSync(join(repository, asset), join(KIT, asset), { recursive: true });
  }
}
try {
  readCompiled(join(KIT, "packages/cuda-kernels/build"), readProgram().source);
} catch (error) {
  console.error(`This kit cannot run CUDA. ${(error as Error).message}`);
  process.exitCode = 1;
}
for (const [name, source] of Object.entries(PROGRAMS)) {
  const outfile = join(KIT, name);
  await build({
    entryPoints: [join(repository, source)],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node20",
    // It has an addon of its own, so the kit decodes no image files.
    external: ["sharp"],
    // Its paths lead from package names to sources.
    tsconfig: join(repository, "tsconfig.json"),
    banner: { js: BANNER },
    plugins: [keepPlaces(outfile)],
  });
}
console.log(KIT);
