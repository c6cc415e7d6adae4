// Makes the tarballs. Each is packed from a copy that holds only what its `files` names and the addons it is given,
// so nothing that lies in a checkout travels by accident.
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { ADDONS } from "../addon/addons.ts";
import { prebuiltAddon } from "../addon/load.ts";
import { repository } from "../fixtures.ts";
import type { Prebuilt } from "./prebuilt.ts";
import { type Package, run } from "./workspace.ts";

/** Paths, by package name. */
export type Tarballs = Record<string, string>;

function publishedManifest({ manifest }: Package, all: readonly Package[]): object {
  const pinned = (ranges: Record<string, string> = {}): object =>
    Object.fromEntries(
      Object.entries(ranges).map(([name, range]) => [
        name,
        all.find((sibling) => sibling.manifest.name === name)?.manifest.version ?? range,
      ]),
    );
  return {
    ...manifest,
    scripts: manifest.name in ADDONS ? { install: "node dist/build-addon.js --if-needed" } : undefined,
    dependencies: pinned(manifest.dependencies),
    peerDependencies: manifest.peerDependencies && pinned(manifest.peerDependencies),
    devDependencies: undefined,
  };
}

function stage(pkg: Package, all: readonly Package[], prebuilts: readonly Prebuilt[], into: string): void {
  for (const entry of ["README.md", ...pkg.manifest.files]) {
    if (entry.startsWith("!") || entry === "prebuilt") continue;
    const path = join(pkg.folder, entry);
    // Only a release must have the compiled CUDA kernels, and it has compiled them by now.
    if (entry.startsWith("build/") && !existsSync(path)) continue;
    cpSync(path, join(into, entry), { recursive: true });
  }
  for (const { name, platform, path } of prebuilts.filter((prebuilt) => prebuilt.pkg === pkg)) {
    cpSync(path, join(into, prebuiltAddon(name, platform)));
  }
  cpSync(join(repository, "LICENSE"), join(into, "LICENSE"));
  writeFileSync(join(into, "package.json"), `${JSON.stringify(publishedManifest(pkg, all), null, 2)}\n`);
}

/** Packs built packages into `destination`. */
export async function pack(
  all: readonly Package[],
  prebuilts: readonly Prebuilt[],
  destination: string,
): Promise<Tarballs> {
  const scratch = mkdtempSync(join(tmpdir(), "k3-pack-"));
  try {
    const copies = all.map((pkg) => join(scratch, basename(pkg.folder)));
    for (const [index, pkg] of all.entries()) stage(pkg, all, prebuilts, copies[index]);
    mkdirSync(destination, { recursive: true });
    await npm(scratch, ["pack", "--pack-destination", destination, ...copies]);
  } finally {
    rmSync(scratch, { recursive: true });
  }
  return tarballsIn(destination, all);
}

export function tarballsIn(folder: string, all: readonly Package[]): Tarballs {
  return Object.fromEntries(
    all.map(({ manifest: { name, version } }) => [
      name,
      join(folder, `${name.slice(1).replace("/", "-")}-${version}.tgz`),
    ]),
  );
}

/** Makes `folder` a project that depends on `names`. Their siblings come from `tarballs` too, never from a registry. */
export async function install(
  folder: string,
  names: readonly string[],
  tarballs: Tarballs,
  flags: readonly string[] = [],
): Promise<void> {
  const specs = (keys: readonly string[]): object =>
    Object.fromEntries(keys.map((name) => [name, name in tarballs ? `file:${tarballs[name]}` : "latest"]));
  const project = {
    private: true,
    type: "module",
    dependencies: specs(names),
    overrides: specs(Object.keys(tarballs)),
  };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify(project));
  await npm(folder, ["install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", ...flags]);
}

/** The flags undo what an `npm install --global` around this one hands down. */
function npm(folder: string, args: readonly string[]): Promise<string> {
  return run(folder, ["npm", ...args, "--prefix", folder, "--global=false", "--location=project", "--loglevel=error"]);
}
