// The workspace's packages and tracked files, for the checks that span them.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { repository } from "../fixtures.ts";

export interface Manifest {
  readonly name: string;
  readonly exports?: Record<string, { readonly types?: string }>;
  readonly dependencies?: Record<string, string>;
  readonly peerDependencies?: Record<string, string>;
  readonly optionalDependencies?: Record<string, string>;
}

export const read = (path: string): string => readFileSync(join(repository, path), "utf8");

/** Paths from the repository's root, of the files that git does not ignore. */
export function filesMatching(pattern: RegExp): string[] {
  const listed = execFileSync("git", ["ls-files", "-zco", "--exclude-standard"], { cwd: repository, encoding: "utf8" });
  return listed.split("\0").filter((path) => pattern.test(path) && existsSync(join(repository, path)));
}

/** By folder. */
export function manifests(): Map<string, Manifest> {
  const paths = filesMatching(/^(packages|examples)\/[^/]+\/package\.json$/);
  return new Map(paths.map((path) => [dirname(path), JSON.parse(read(path))]));
}
