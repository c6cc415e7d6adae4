// Compiles every native/**/*.cc of the current package into build/Release/<name>.node.
// It calls the C++ compiler directly, so a user needs neither Python nor CMake, and no headers are downloaded.
// With --target it cross-compiles through zig (on PATH, or named by ZIG) into build/prebuilt/<target>/<name>.node.
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, readdirSync, renameSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";

// Each names the oldest system that the addon loads on.
const ZIG_TARGETS = new Map([
  ["darwin-arm64", ["-target", "aarch64-macos.13.0", "-mcpu=apple_m1"]],
  ["linux-arm64", ["-target", "aarch64-linux-gnu.2.28"]],
  // zig turns these two off even in functions that choose SSE4.2 or AVX-512. Alone they add no instruction.
  ["linux-x64", ["-target", "x86_64-linux-gnu.2.28", "-mcpu=x86_64+crc32+evex512"]],
]);

const { values, positionals } = parseArgs({ options: { target: { type: "string" } }, allowPositionals: true });
const { target } = values;
const zigFlags = target === undefined ? undefined : ZIG_TARGETS.get(target);
if (positionals.length !== 1 || (target !== undefined && !zigFlags)) {
  const usage = `NAME [--target ${[...ZIG_TARGETS.keys()].join("|")}]`;
  console.error(`Expected the arguments ${usage}, found "${process.argv.slice(2).join(" ")}".`);
  process.exit(2);
}

// zig also builds the C++ library as it links, and would build it for debugging without -O3 there.
const compiler = zigFlags ? [process.env.ZIG ?? "zig", "c++", ...zigFlags, "-O3"] : words(process.env.CXX ?? "c++");
const require = createRequire(resolve("package.json"));

const compileFlags = [
  "-std=c++17",
  "-O3",
  "-fPIC",
  "-fvisibility=hidden",
  // A compiler that fuses multiply-adds in one loop and not in its twin would make a row depend on its neighbours.
  "-ffp-contract=off",
  "-Wall",
  "-Wextra",
  "-DNAPI_VERSION=8",
  "-DNAPI_CPP_EXCEPTIONS",
  "-DNODE_ADDON_API_CPP_EXCEPTIONS_ALL",
  `-isystem${dirname(require.resolve("node-addon-api"))}`,
  `-isystem${join(dirname(require.resolve("node-api-headers")), "include")}`,
];
// Native threads may outlive the worker that loaded them, so on Linux the addon is never unmapped.
const linkFlags = (target ?? process.platform).startsWith("darwin")
  ? ["-Wl,-undefined,dynamic_lookup"]
  : ["-Wl,-z,nodelete"];
if (target) linkFlags.push("-s");
// zig's runtime lacks the table behind __builtin_cpu_supports, so this target also needs an x86-64 GCC.
const libraries =
  target === "linux-x64" ? words(execFileSync("x86_64-linux-gnu-gcc", ["-print-libgcc-file-name"]).toString()) : [];

function words(text: string): string[] {
  return text.split(/\s+/).filter(Boolean);
}

function compile(args: string[]): Promise<void> {
  const extraFlags = words(process.env.CXXFLAGS ?? "");
  const child = spawn(compiler[0], [...compiler.slice(1), "-pthread", ...args, ...extraFlags], { stdio: "inherit" });
  child.on("error", () => {
    const remedy = target ? "zig, or set ZIG" : "g++ or Xcode's command line tools, or set CXX";
    console.error(`Cannot run the C++ compiler "${compiler[0]}". Install ${remedy}.`);
    process.exit(1);
  });
  return new Promise((done) => child.on("close", (status) => (status === 0 ? done() : process.exit(1))));
}

const output = `build/${target ? `prebuilt/${target}` : "Release"}/${positionals[0]}.node`;
const objects = `build/objects/${target ?? "host"}`;
const sources = readdirSync("native", { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".cc") && !/\.test\.cc$|(^|\/)(emulator|stand-in)\//.test(file),
);
const objectOf = (source: string): string => `${objects}/${source.replaceAll("/", "-")}.o`;

mkdirSync(objects, { recursive: true });
mkdirSync(dirname(output), { recursive: true });
const waiting = sources.values();
await Promise.all(
  Array.from({ length: availableParallelism() }, async () => {
    for (const source of waiting)
      await compile([...compileFlags, "-c", join("native", source), "-o", objectOf(source)]);
  }),
);
// A process that has the old addon loaded keeps its file.
await compile(["-shared", ...linkFlags, ...sources.map(objectOf), ...libraries, "-o", `${output}.new`]);
renameSync(`${output}.new`, output);
