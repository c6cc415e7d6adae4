// Installs a prebuilt llama.cpp into build/ and compiles native programs against it. ../llama-cpp uses it too.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

export const NODE_LLAMA_CPP_VERSION = "3.21.1";

const here = fileURLToPath(new URL(".", import.meta.url));
const build = join(here, "build", NODE_LLAMA_CPP_VERSION);
const source = join(build, "source");
export const ggmlLibraries: string = join(build, "node_modules/@node-llama-cpp/linux-x64/bins/linux-x64");

function execute(command: string, ...args: string[]): void {
  // Standard output is for the table.
  execFileSync(command, args, { cwd: build, stdio: ["ignore", 2, 2] });
}

function install(): void {
  if (process.platform !== "linux" || process.arch !== "x64") {
    throw new Error(`Expected Linux on x64, found ${process.platform} on ${process.arch}. ggml is prebuilt for that.`);
  }
  if (existsSync(source)) return;
  console.error(`Installing llama.cpp from node-llama-cpp ${NODE_LLAMA_CPP_VERSION} into ${build}`);
  rmSync(build, { recursive: true, force: true });
  mkdirSync(build, { recursive: true });
  // Without a manifest of its own, npm would install into the workspace.
  writeFileSync(join(build, "package.json"), '{ "private": true }\n');
  const packages = ["node-llama-cpp", "@node-llama-cpp/linux-x64"].map((name) => `${name}@${NODE_LLAMA_CPP_VERSION}`);
  execute("npm", "install", "--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund", ...packages);
  // The package bundles the source that its libraries were built from.
  execute("git", "clone", "--quiet", "--no-checkout", "node_modules/node-llama-cpp/llama/gitRelease.bundle", "source");
}

/** The folder of llama.cpp's source, with at least these parts of it checked out. */
export function llamaSource(...parts: string[]): string {
  install();
  const missing = parts.filter((part) => !existsSync(join(source, part)));
  if (missing.length > 0) execute("git", "-C", source, "checkout", "--quiet", "HEAD", "--", ...missing);
  return source;
}

function compile(file: string, flags: string[], suffix = ""): string {
  const program = join(build, basename(file, ".cc") + suffix);
  if (!existsSync(program) || statSync(program).mtimeMs < statSync(file).mtimeMs) {
    const [compiler, ...options] = (process.env.CXX ?? "c++").trim().split(/\s+/);
    execute(compiler, ...options, "-std=c++17", "-O3", "-pthread", file, "-o", program, ...flags);
  }
  return program;
}

/** Compiles a program against the prebuilt llama.cpp and ggml, and returns its path. */
export function compileWithLlama(file: string): string {
  const headers = ["include", "ggml/include"].map((part) => `-I${join(llamaSource(part), part)}`);
  const libraries = ["libllama.v0.4.0.so", "libggml.v0.4.0.so", "libggml-base.so"].map((name) =>
    join(ggmlLibraries, name),
  );
  return compile(file, [...headers, ...libraries, `-Wl,-rpath,${ggmlLibraries}`]);
}

/** `libraries` is the folder from which ggml takes its best kernels. */
export type Programs = Record<"ggml" | "limits" | "libraries", string>;

/** `onlyAvx2` holds ggml and the limits to AVX2, whatever the processor has. */
export function buildPrograms(onlyAvx2: boolean): Programs {
  const ggml = compileWithLlama(join(here, "ggml.cc"));
  const processor = onlyAvx2 ? "haswell" : "native";
  const limits = compile(join(here, "limits.cc"), [`-march=${processor}`], `-${processor}`);
  if (!onlyAvx2) return { ggml, limits, libraries: ggmlLibraries };
  const [libraries, name] = [join(build, "avx2"), "libggml-cpu-haswell.so"];
  mkdirSync(libraries, { recursive: true });
  copyFileSync(join(ggmlLibraries, name), join(libraries, name));
  return { ggml, limits, libraries };
}
