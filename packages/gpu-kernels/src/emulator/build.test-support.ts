// Builds the kernels for the CPU emulator in native/emulator, so that tests can run them without a GPU.
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { GpuAddon } from "../gpu/addon.ts";
import { type Kernel, kernelsFolder, type Program, readProgram } from "../gpu/program.ts";
import { withoutComments } from "../gpu/signatures.ts";
import { compile, isGcc, link, saveText } from "./compile.test-support.ts";

export interface EmulatorOptions {
  /** Where `canCheckAccesses`, fails any load or store outside a dispatch's bindings. It is slower. */
  readonly checkAccesses?: boolean;
  /** In place of the package's own kernels. */
  readonly program?: Program;
}

export const canCheckAccesses: boolean = process.platform === "linux" && isGcc;

const require = createRequire(import.meta.url);
const NATIVE = fileURLToPath(new URL("../../native", import.meta.url));

const COMMON_FLAGS = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off"];
const HOST_FLAGS = [
  ...["-O1", "-Wall", "-Wextra", "-DNAPI_VERSION=8", "-DNAPI_CPP_EXCEPTIONS", "-DNODE_ADDON_API_CPP_EXCEPTIONS_ALL"],
  `-I${NATIVE}`,
  `-isystem${dirname(require.resolve("node-addon-api"))}`,
  `-isystem${join(dirname(require.resolve("node-api-headers")), "include")}`,
];
// The emulator switches stacks behind a sanitizer's back, and checks the kernels' accesses itself.
const EMULATOR_FLAGS = ["-O2", "-g0", "-fno-sanitize=all", "-fsanitize-recover=alignment"];
const KERNEL_FLAGS = [
  ...EMULATOR_FLAGS,
  ...["-fno-strict-aliasing", "-fno-math-errno", "-fsigned-char", "-Wno-attributes", "-fsanitize=alignment"],
  // For fused multiply-adds and halves in hardware.
  ...(process.arch === "x64" ? ["-march=native"] : []),
  `-I${join(kernelsFolder(), "stand-ins/cpu")}`,
];
const ACCESS_FLAGS = [
  "-fsanitize=kernel-address",
  ...["instrumentation-with-call-threshold", "stack", "globals"].map((name) => `--param=asan-${name}=0`),
];
const LINK_FLAGS = ["-shared", process.platform === "darwin" ? "-Wl,-undefined,dynamic_lookup" : "-Wl,-z,nodelete"];

function registration({ name, threads, argsType, argWords, buffers, parameters }: Kernel): string {
  const pointers = parameters.map(({ type }, index) => `static_cast<${type}*>(k3_pointers[${index}]), `).join("");
  return `
static_assert(sizeof(${argsType}) == ${argWords * 4});
const bool k3_added_${name} = k3::emulator::add({"${name}", ${threads}, ${argWords}, ${buffers},
  [](const void* k3_args, void* const* k3_pointers, const unsigned* k3_group, unsigned k3_thread) {
    ${name}(*static_cast<const ${argsType}*>(k3_args), ${pointers}{k3_group[0], k3_group[1], k3_group[2]}, k3_thread);
  }});`;
}

/** Puts a statement behind each SHARED array's declaration, on the same line. `before` is the code above it. */
export function afterEachShared(source: string, statement: (name: string, before: string) => string): string {
  return withoutComments(source).replace(/(?<!^#.*)\bSHARED\b[^;]*;/gm, (declaration, offset, code) => {
    const names = declaration.replace(/\[[^\]]*\]/g, "").match(/\w+(?=\s*[,;])/g) ?? [];
    return declaration + names.map((name) => statement(name, code.slice(0, offset))).join("");
  });
}

/** One file's kernels as C++ that makes them, and their SHARED arrays, known to the emulator. */
function asCpp({ source, kernels }: Program["files"][number]): string {
  const code = afterEachShared(source, (name) => ` k3::emulator::share(&${name}, sizeof ${name});`);
  return `#include <metal_stdlib>\nnamespace {\n${code}${kernels.map(registration).join("")}\n}\n`;
}

/**
 * Links `sources` with the emulator and the kernels into a shared library called `name`, such as `metal.node`, and
 * returns its path. They may include "emulator/emulator.h" and Node-API. `flags` go to their compiles and to the link.
 */
export async function buildWithEmulator(
  name: string,
  sources: readonly string[],
  flags: readonly string[] = [],
  { checkAccesses = false, program = readProgram() }: EmulatorOptions = {},
): Promise<string> {
  const kernelFlags = [...KERNEL_FLAGS, ...(checkAccesses && canCheckAccesses ? ACCESS_FLAGS : [])];
  const units = [
    ...sources.map((path) => ({ path, flags: [...HOST_FLAGS, ...flags] })),
    { path: join(NATIVE, "emulator/emulator.cc"), flags: EMULATOR_FLAGS },
    // This one must know of AddressSanitizer. Its stubs would hide the runtime's, which clean a stack after a throw.
    { path: join(NATIVE, "emulator/accesses.cc"), flags: ["-O2"] },
    ...program.files.map((file) => ({ path: saveText(`${file.name}.cc`, asCpp(file)), flags: kernelFlags })),
  ];
  const objects: string[] = [];
  const waiting = units.entries();
  await Promise.all(
    Array.from({ length: availableParallelism() }, async () => {
      for (const [index, unit] of waiting) objects[index] = await compile(unit.path, [...COMMON_FLAGS, ...unit.flags]);
    }),
  );
  return link(name.includes(".") ? name : `${name}.node`, objects, [...LINK_FLAGS, ...flags]);
}

export async function loadEmulatedAddon(options?: EmulatorOptions): Promise<GpuAddon> {
  return require(await buildWithEmulator("emulated.node", [join(NATIVE, "emulator/device.cc")], [], options));
}
