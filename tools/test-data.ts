// Where tests find their data, and scratch folders that clean up after themselves.
import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { fixture, repository } from "./fixtures.ts";

export { fixture, repository };

/** Other people's data, which the repository does not hold. Undefined where it is absent: skip the test then. */
export function externalData(path: string): string | undefined {
  const full = resolve(repository, process.env.K3_TEST_DATA ?? "../shared", path);
  return existsSync(full) ? full : undefined;
}

/** An empty folder that is removed when the running test ends. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "k3-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A writable copy of the tiny checkpoint, for a test to damage. */
export function copyOfTiny(): string {
  const folder = scratchFolder();
  cpSync(fixture("tiny"), folder, { recursive: true });
  return folder;
}
