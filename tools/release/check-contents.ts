// What can be told of a package without running it.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { checkPackage, createPackageFromTarballData } from "@arethetypeswrong/core";
import { publint } from "publint";
import { formatMessage } from "publint/utils";
import ts from "typescript";
import { repository } from "../fixtures.ts";
import { type Manifest, type Package, readPackage } from "./workspace.ts";

const filesIn = (folder: string): string[] => readdirSync(folder, { recursive: true, encoding: "utf8" });

/** The specifiers by which users import the package. */
export function entriesOf({ name, exports }: Manifest): string[] {
  return Object.entries(exports).flatMap(([path, target]) => (typeof target === "string" ? [] : name + path.slice(1)));
}

export async function lintFaults({ folder }: Package): Promise<string[]> {
  const { messages, pkg } = await publint({ pkgDir: folder, pack: false, level: "warning" });
  const missing = ["README.md", "LICENSE"].filter((name) => !existsSync(join(folder, name)));
  const strays = filesIn(folder).filter((file) => /\.test[.-]|^(src|build\/(Release|objects))$/.test(file));
  return [
    ...messages.map((message) => `publint: ${formatMessage(message, pkg)}`),
    ...missing.map((name) => `It lacks ${name}.`),
    ...strays.map((file) => `It holds ${file}.`),
  ];
}

/** The packages are ESM only, so only Node's ESM resolution and bundlers' count. */
export async function resolutionFaults(tarball: string): Promise<string[]> {
  const result = await checkPackage(createPackageFromTarballData(new Uint8Array(readFileSync(tarball))));
  if (!result.types) return ["attw: It has no types."];
  return result.problems
    .filter((problem) => !("resolutionKind" in problem && ["node10", "node16-cjs"].includes(problem.resolutionKind)))
    .map((problem) => `attw: ${JSON.stringify(problem)}`);
}

/** The packages that the modules in `folder` import or resolve. */
function packagesUsedIn(folder: string): string[] {
  const modules = filesIn(folder).filter((file) => /\.[jt]s$/.test(file) && !/\.test[.-]/.test(file));
  return modules
    .map((file) => readFileSync(join(folder, file), "utf8"))
    .flatMap((text) => [
      ...ts.preProcessFile(text, true, true).importedFiles.map(({ fileName }) => fileName),
      ...[...text.matchAll(/require\d*\.resolve\("([^"]+)"\)/g)].map((match) => match[1]),
    ])
    .filter((specifier) => !specifier.startsWith(".") && !isBuiltin(specifier))
    .map((specifier) => specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/"));
}

/** A dependency of which `source` imports only types counts as used, and so does one that is the runtime's peer. */
export function dependencyFaults({ folder, manifest }: Package, source: Package): string[] {
  const needed = new Set(packagesUsedIn(join(folder, "dist")));
  const { peerDependencies = {} } = readPackage(join(repository, "packages/moe-runtime")).manifest;
  const used = new Set([...needed, ...packagesUsedIn(join(source.folder, "src")), ...Object.keys(peerDependencies)]);
  const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
  return [
    ...[...needed].filter((name) => !declared.includes(name)).map((name) => `It uses ${name} without declaring it.`),
    ...declared.filter((name) => !used.has(name)).map((name) => `It declares ${name} without using it.`),
  ];
}

const OPTIONS: ts.CompilerOptions = {
  strict: true,
  noEmit: true,
  target: ts.ScriptTarget.ES2022,
  lib: ["lib.es2022.d.ts"],
  module: ts.ModuleKind.NodeNext,
  types: ["node"],
  typeRoots: [join(repository, "node_modules/@types")],
};

// Parsing the standard library and Node's types once, not once a package, saves most of the time.
const host = ts.createCompilerHost(OPTIONS);
const parse = host.getSourceFile;
const parsed = new Map<string, ts.SourceFile | undefined>();
host.getSourceFile = (path, ...rest) => {
  if (!parsed.has(path)) parsed.set(path, parse(path, ...rest));
  return parsed.get(path);
};

/** Type-checks a strict `consumer` and, unlike `skipLibCheck`, the declarations of `pkg` that it reaches. */
export function typeFaults(consumer: string, pkg: Package): string[] {
  const program = ts.createProgram([consumer], OPTIONS, host);
  return program
    .getSourceFiles()
    .filter(({ fileName }) => fileName === consumer || fileName.startsWith(`${pkg.folder}/`))
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
    .map((diagnostic) => ts.formatDiagnostic(diagnostic, host).trim());
}
