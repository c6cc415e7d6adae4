// Uses the packages as a stranger would: each installed alone, outside the checkout, with nothing but Node on PATH.
// It packs the present build with this machine's addons as the prebuilt ones, or takes a folder of tarballs.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { ADDONS } from "../addon/addons.ts";
import { hostPlatform, localAddon } from "../addon/load.ts";
import { repository } from "../fixtures.ts";
import { dependencyFaults, entriesOf, lintFaults, resolutionFaults, typeFaults } from "./check-contents.ts";
import { install, pack, tarballsIn } from "./pack.ts";
import type { Prebuilt } from "./prebuilt.ts";
import { CLI, type Package, readPackage, readPackages, run } from "./workspace.ts";

const SCHEDULER = "@k3-engine/io-scheduler";
const DEMO = join(repository, "packages/cli/demo");
/** A dependency that has dropped the Node this runs on fails the install. */
const INSTALL_FLAGS = ["--engine-strict", "--prefer-offline"];

const all = readPackages();
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "k3-check-")));
process.on("exit", () => rmSync(scratch, { recursive: true }));
const bareEnv = { PATH: join(scratch, "bin"), HOME: join(scratch, "home") };
for (const folder of Object.values(bareEnv)) mkdirSync(folder);
symlinkSync(process.execPath, join(bareEnv.PATH, "node"));

const given = process.argv[2];
const tarballs = given ? tarballsIn(resolve(given), all) : await pack(all, all.flatMap(hostAddonOf), scratch);

function hostAddonOf(pkg: Package): Prebuilt[] {
  const addon = ADDONS[pkg.manifest.name];
  if (!addon?.systems.includes(process.platform)) return [];
  return [{ pkg, name: addon.name, platform: hostPlatform(), path: join(pkg.folder, localAddon(addon.name)) }];
}

/** The first `js` block under Usage, with only the packages of the README's `npm install` line. */
async function runExample(project: string, { folder, manifest }: Package): Promise<void> {
  const readme = readFileSync(join(folder, "README.md"), "utf8");
  const names = /^npm install (.+)$/m.exec(readme)?.[1].split(" ");
  const example = /^## Usage$.*?^```js\n(.*?)^```$/ms.exec(readme)?.[1];
  if (!names?.includes(manifest.name) || !example) {
    throw new Error("Expected its README to have an `npm install` line, and a js block under Usage. Add them.");
  }
  if (names.some((name) => !existsSync(join(project, "node_modules", name)))) {
    await install(project, names, tarballs, INSTALL_FLAGS);
  }
  const unnamed = [...example.matchAll(/from "(@k3-engine\/[^/"]+)/g)].find(([, name]) => !names.includes(name));
  if (unnamed) throw new Error(`Its example imports ${unnamed[1]}, which its \`npm install\` line lacks.`);
  writeFileSync(join(project, "example.mjs"), example);
  if (!(await run(project, ["node", "example.mjs", DEMO], bareEnv)).trim())
    throw new Error("Its example printed nothing.");
}

async function runCommand(project: string): Promise<void> {
  const k3 = (...args: string[]): Promise<string> => run(project, ["node_modules/.bin/k3", ...args], bareEnv);
  if (!(await k3("run", "demo", "It was")).trim()) throw new Error("The demo wrote nothing.");
  const report = await k3("doctor", "demo", "--backend", "cpu");
  if (!/^Backend\n.*(avx2|avx512|neon)/im.test(report)) throw new Error(`Expected a SIMD backend, found:\n${report}`);
}

async function faultsOf(source: Package): Promise<string[]> {
  const { name } = source.manifest;
  const project = join(scratch, basename(source.folder));
  await install(project, [name], tarballs, INSTALL_FLAGS);
  const pkg = readPackage(join(project, "node_modules", name));
  const faults = [...(await lintFaults(pkg)), ...dependencyFaults(pkg, source)];

  const installed = readdirSync(join(project, "node_modules/@k3-engine"));
  if (name === SCHEDULER && installed.length > 1) faults.push(`Expected it alone, found ${installed.join(", ")}.`);

  const imports = entriesOf(pkg.manifest).map((entry, index) => `export * as entry${index} from "${entry}";\n`);
  if (name !== CLI) {
    for (const file of ["consumer.ts", "consumer.js"]) writeFileSync(join(project, file), imports.join(""));
    faults.push(...(await resolutionFaults(tarballs[name])), ...typeFaults(join(project, "consumer.ts"), pkg));
  }
  try {
    if (name === CLI) await runCommand(project);
    else await run(project, ["node", "consumer.js"], bareEnv).then(() => runExample(project, pkg));
  } catch (error) {
    faults.push((error as Error).message);
  }
  return faults;
}

const waiting = all.toReversed().values();
await Promise.all(
  Array.from({ length: 3 }, async () => {
    for (const pkg of waiting) {
      const faults = await faultsOf(pkg).catch((error: Error) => [error.message]);
      console.log([`${faults.length > 0 ? "FAIL" : "ok  "} ${pkg.manifest.name}`, ...faults].join("\n     "));
      if (faults.length > 0) process.exitCode = 1;
    }
  }),
);
