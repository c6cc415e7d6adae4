// The packages of this checkout, and a way to run programs on them.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../fixtures.ts";

export interface Manifest {
  readonly name: string;
  readonly version: string;
  readonly files: readonly string[];
  readonly exports: Record<string, string | { types: string; default: string }>;
  readonly dependencies?: Record<string, string>;
  readonly peerDependencies?: Record<string, string>;
}

export interface Package {
  readonly folder: string;
  readonly manifest: Manifest;
}

export const CLI = "@k3-engine/cli";

export function readPackage(folder: string): Package {
  return { folder, manifest: JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) };
}

/** Each package comes after those it depends on, which is the order to publish them in. */
export function readPackages(): Package[] {
  const root = join(repository, "packages");
  const all = readdirSync(root, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => readPackage(join(root, name)));
  return [...new Set(all.flatMap((pkg) => withSiblings(pkg, all)))];
}

/** The packages among `all` that `pkg` depends on, directly or not, and then itself. */
export function withSiblings(pkg: Package, all: readonly Package[]): Package[] {
  const direct = all.filter(({ manifest }) => manifest.name in (pkg.manifest.dependencies ?? {}));
  return [...new Set([...direct.flatMap((sibling) => withSiblings(sibling, all)), pkg])];
}

/** Resolves to the program's output, or rejects with all that it printed. */
export function run(cwd: string, [command, ...args]: readonly string[], env = process.env): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(command, args, { cwd, env, timeout: 1_200_000, maxBuffer: 2 ** 26 }, (error, stdout) => {
      if (error) reject(new Error(`${error.message}${stdout}`));
      else resolve(stdout);
    });
    child.stdin?.end();
  });
}
