// What shipped code may import. Tests, benchmarks and tools are not shipped, and may reach into any package.
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import ts from "typescript";
import type { Manifest } from "./workspace.ts";

/** Bundled into each package that has an addon, so that the scheduler needs no sibling. */
const ADDON_LOADER = "tools/addon/load.ts";

/** `manifests` is keyed by folder and `sources` by path, both from the repository's root. */
export function boundaryFaults(manifests: Map<string, Manifest>, sources: Map<string, string>): string[] {
  const byName = new Map([...manifests.values()].map((manifest) => [manifest.name, manifest]));
  const needsOf = (manifest: Manifest): string[] =>
    Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies, ...manifest.peerDependencies });

  function faultOf(path: string, specifier: string): string | undefined {
    const folder = path.split("/", 2).join("/");
    const own = manifests.get(folder);
    if (isBuiltin(specifier)) return undefined;
    if (specifier.startsWith(".")) {
      const target = join(dirname(path), specifier);
      if (/\.test(-support)?\./.test(target)) return "which is test code";
      return target.startsWith(`${folder}/`) || target === ADDON_LOADER ? undefined : "which lies outside its package";
    }
    const [, name, subpath] = /^((?:@[^/]+\/)?[^/]+)(.*)$/.exec(specifier) as string[];
    if (own && !needsOf(own).includes(name)) return "which its package does not depend on";
    if (!byName.has(name)) return undefined;
    if (!byName.get(name)?.exports?.[`.${subpath}`]) return "which is no entry point";
    return subpath === "/internal" && folder.startsWith("examples/") ? "which is not for users" : undefined;
  }

  const faults: string[] = [];
  const files = new Map<string, string[]>();
  for (const [path, text] of sources) {
    for (const { fileName } of ts.preProcessFile(text).importedFiles) {
      const fault = faultOf(path, fileName);
      if (fault) faults.push(`${path} imports ${fileName}, ${fault}`);
    }
    files.set(path, loadedWith(path, text));
  }
  const packages = new Map([...byName].map(([name, manifest]) => [name, needsOf(manifest)]));
  return [...faults, ...[...cyclesIn(packages), ...cyclesIn(files)].map(named)];
}

/**
 * The cycles that imports, those of types included, make among the folders of a package, each with an import for every
 * step. The files at the top of `src` may stand above or below the folders, so each counts as a folder of its own.
 */
export function folderCycles(sources: Map<string, string>): string[] {
  const unitOf = (path: string): string => (dirname(path).endsWith("/src") ? path : dirname(path));
  const steps = new Map<string, Map<string, string>>();
  for (const [path, text] of sources) {
    const from = steps.get(unitOf(path)) ?? new Map<string, string>();
    steps.set(unitOf(path), from);
    for (const { fileName } of ts.preProcessFile(text).importedFiles) {
      const to = unitOf(join(dirname(path), fileName));
      if (fileName.startsWith(".") && to !== unitOf(path)) from.set(to, `${path} imports ${fileName}`);
    }
  }
  return cyclesIn(new Map([...steps].map(([unit, next]) => [unit, [...next.keys()]])))
    .filter((cycle) => cycle.some((unit) => !sources.has(unit)))
    .map((cycle) => [named(cycle), ...cycle.slice(1).map((to, i) => steps.get(cycle[i])?.get(to))].join("\n  "));
}

const named = (cycle: string[]): string => `A cycle: ${cycle.join(" > ")}`;

/** The files that must load before this one. Imports of types and `import()` do not count. */
function loadedWith(path: string, text: string): string[] {
  return ts.createSourceFile(path, text, ts.ScriptTarget.Latest).statements.flatMap((statement) => {
    const loads =
      (ts.isImportDeclaration(statement) && !statement.importClause?.isTypeOnly) ||
      (ts.isExportDeclaration(statement) && !statement.isTypeOnly);
    const specifier = loads ? (statement.moduleSpecifier as ts.StringLiteral | undefined)?.text : undefined;
    return specifier?.startsWith(".") ? join(dirname(path), specifier) : [];
  });
}

function cyclesIn(graph: Map<string, string[]>): string[][] {
  const seen = new Set<string>();
  function visit(node: string, trail: string[]): string[][] {
    if (trail.includes(node)) return [[...trail.slice(trail.indexOf(node)), node]];
    if (seen.has(node)) return [];
    seen.add(node);
    return (graph.get(node) ?? []).flatMap((next) => visit(next, [...trail, node]));
  }
  return [...graph.keys()].flatMap((node) => visit(node, []));
}
