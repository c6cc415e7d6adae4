// Compiles a package's native/**/*.cc into an addon.
// It calls the C++ compiler directly, so a user needs neither Python nor CMake, and no headers are downloaded.
import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { localAddon, prebuiltAddon } from "./load.ts";

/** Each names the oldest system that the addon loads on. */
export const ZIG_TARGETS: Record<string, readonly string[]> = {
  "darwin-arm64": ["-target", "aarch64-macos.13.0", "-mcpu=apple_m1"],
  "linux-arm64": ["-target", "aarch64-linux-gnu.2.28"],
  // zig turns these two off even in functions that choose SSE4.2 or AVX-512. Alone they add no instruction.
  "linux-x64": ["-target", "x86_64-linux-gnu.2.28", "-mcpu=x86_64+crc32+evex512"],
};

const COMPILE_FLAGS = [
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
];

/** Tests, and what stands in for a GPU under them. */
export const TEST_SOURCE = /\.test\.cc$|(^|\/)(emulator|stand-in)(\/|$)/;

/** Where `compileAddon` puts the addon, relative to the package's folder. */
export const outputOf = (name: string, target?: string): string =>
  target ? `build/${prebuiltAddon(name, target)}` : localAddon(name);

const words = (text: string): string[] => text.split(/\s+/).filter(Boolean);

function includeFlags(folder: string): string[] {
  const require = createRequire(join(folder, "package.json"));
  const flags = [
    `-isystem${dirname(require.resolve("node-addon-api"))}`,
    `-isystem${join(dirname(require.resolve("node-api-headers")), "include")}`,
  ];
  // The GPU hosts include gpu-kernels' headers by relative paths, and npm may nest that package instead.
  const nested = join(folder, "node_modules/@k3-engine/gpu-kernels/native");
  return existsSync(nested) ? [...flags, `-iquote${nested}`, `-iquote${nested}/gpu`] : flags;
}

function runCompiler(folder: string, target: string | undefined, args: string[]): Promise<void> {
  // zig also builds the C++ library as it links, and would build it for debugging without -O3 there.
  const [command, ...flags] = target
    ? [process.env.ZIG || "zig", "c++", ...ZIG_TARGETS[target], "-O3"]
    : words(process.env.CXX || "c++");
  const remedy = target ? "zig, or set ZIG" : "g++ or Xcode's command line tools, or set CXX";
  return new Promise((resolve, reject) => {
    spawn(command, [...flags, "-pthread", ...args, ...words(process.env.CXXFLAGS ?? "")], {
      cwd: folder,
      stdio: "inherit",
    })
      .on("error", () => reject(new Error(`Cannot run the C++ compiler "${command}". Install ${remedy}.`)))
      .on("close", (status) => (status === 0 ? resolve() : reject(new Error(`"${command}" failed in ${folder}.`))));
  });
}

/** With a `target` of `ZIG_TARGETS`, cross-compiles through zig, which is on PATH or named by ZIG. */
export async function compileAddon(folder: string, name: string, target?: string): Promise<void> {
  const output = join(folder, outputOf(name, target));
  const objects = `build/objects/${target ?? "host"}`;
  const objectOf = (source: string): string => `${objects}/${source.replaceAll("/", "-")}.o`;
  const sources = readdirSync(join(folder, "native"), { recursive: true, encoding: "utf8" }).filter(
    (file) => file.endsWith(".cc") && !TEST_SOURCE.test(file),
  );
  mkdirSync(join(folder, objects), { recursive: true });
  mkdirSync(dirname(output), { recursive: true });

  const flags = [...COMPILE_FLAGS, ...includeFlags(folder)];
  const waiting = sources.values();
  await Promise.all(
    Array.from({ length: availableParallelism() }, async () => {
      for (const source of waiting) {
        await runCompiler(folder, target, [...flags, "-c", join("native", source), "-o", objectOf(source)]);
      }
    }),
  );

  // Native threads may outlive the worker that loaded them, so on Linux the addon is never unmapped.
  const link = [
    (target ?? process.platform).startsWith("darwin") ? "-Wl,-undefined,dynamic_lookup" : "-Wl,-z,nodelete",
  ];
  if (target) link.push("-s");
  // zig's runtime lacks the table behind __builtin_cpu_supports, so this target also needs an x86-64 GCC.
  const libraries =
    target === "linux-x64" ? words(execFileSync("x86_64-linux-gnu-gcc", ["-print-libgcc-file-name"]).toString()) : [];
  // A process that has the old addon loaded keeps its file.
  await runCompiler(folder, target, [
    "-shared",
    ...link,
    ...sources.map(objectOf),
    ...libraries,
    "-o",
    `${output}.new`,
  ]);
  renameSync(`${output}.new`, output);
}
