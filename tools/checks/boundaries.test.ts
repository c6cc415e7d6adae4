import { expect, test } from "vitest";
import { boundaryFaults, folderCycles } from "./boundaries.ts";
import { filesMatching, manifests, read } from "./workspace.ts";

test("shipped code keeps to its package's boundaries", () => {
  const paths = filesMatching(/^(packages\/[^/]+\/src|examples)\/.*(?<!\.test|\.test-support)\.ts$/);
  expect(paths).toContain("packages/cli/src/main.ts");
  expect(boundaryFaults(manifests(), new Map(paths.map((path) => [path, read(path)])))).toEqual([]);
});

test("no package's folders import each other in a cycle", () => {
  const paths = filesMatching(/^packages\/[^/]+\/src\/.*(?<!\.test|\.test-support)\.ts$/);
  expect(paths).toContain("packages/cli/src/main.ts");
  expect(folderCycles(new Map(paths.map((path) => [path, read(path)])))).toEqual([]);
});

test("each kind of breach is found", () => {
  const packages = {
    "packages/a": { name: "@k/a", exports: { ".": {}, "./internal": {} }, dependencies: { "@k/b": "*" } },
    "packages/b": { name: "@k/b", exports: { ".": {} }, dependencies: { "@k/a": "*" } },
  };
  const sources = {
    "packages/a/src/x.ts": 'import "./y.ts"; import "@k/b/dist/deep.js"; import "zod"; import "node:fs";',
    "packages/a/src/y.ts": 'export * from "./x.ts"; await import("../../b/src/z.ts"); import "./y.test-support.ts";',
    "packages/b/src/z.ts": 'import type { Z } from "./z.ts"; import "@k/a/internal";',
    "examples/e.ts": 'import "@k/a/internal";',
  };
  expect(boundaryFaults(new Map(Object.entries(packages)), new Map(Object.entries(sources)))).toEqual([
    "packages/a/src/x.ts imports @k/b/dist/deep.js, which is no entry point",
    "packages/a/src/x.ts imports zod, which its package does not depend on",
    "packages/a/src/y.ts imports ../../b/src/z.ts, which lies outside its package",
    "packages/a/src/y.ts imports ./y.test-support.ts, which is test code",
    "examples/e.ts imports @k/a/internal, which is not for users",
    "A cycle: @k/a > @k/b > @k/a",
    "A cycle: packages/a/src/x.ts > packages/a/src/y.ts > packages/a/src/x.ts",
  ]);
});

test("a cycle of folders is found, through a type import or a file at the top too", () => {
  const sources = {
    "packages/a/src/index.ts": 'export * from "./x/one.ts"; export * from "./error.ts";',
    "packages/a/src/error.ts": "",
    "packages/a/src/x/one.ts": 'import "../y/one.ts"; import "../error.ts"; import "./two.ts";',
    "packages/a/src/y/two.ts": 'import type { T } from "../x/two.ts";',
    "packages/b/src/top.ts": 'import "./z/one.ts";',
    "packages/b/src/z/two.ts": 'import "../top.ts";',
  };
  expect(folderCycles(new Map(Object.entries(sources))).map((cycle) => cycle.split("\n  "))).toEqual([
    [
      "A cycle: packages/a/src/x > packages/a/src/y > packages/a/src/x",
      "packages/a/src/x/one.ts imports ../y/one.ts",
      "packages/a/src/y/two.ts imports ../x/two.ts",
    ],
    [
      "A cycle: packages/b/src/top.ts > packages/b/src/z > packages/b/src/top.ts",
      "packages/b/src/top.ts imports ./z/one.ts",
      "packages/b/src/z/two.ts imports ../top.ts",
    ],
  ]);
});
