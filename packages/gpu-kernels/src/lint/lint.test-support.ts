// Looks for what Apple's compiler would refuse. There is no Metal front end for Linux, so clang reads the kernels as
// C++ for OpenCL, which has the same address spaces, and patterns cover some of what that lets through.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { afterEachShared } from "../emulator/build.test-support.ts";
import { kernelsFolder } from "../gpu/program.ts";
import { withoutComments } from "../gpu/signatures.ts";

const CLANG = "clang-19";
// Metal has no generic address space, but without one clang cannot copy a struct. So it is on, and the syntax tree is
// then searched for everything that fell into it.
const CLANG_ARGS = [
  ..."-x clcpp -cl-std=clc++2021 -target spir64 -cl-no-stdinc -fsyntax-only -fno-color-diagnostics".split(" "),
  ...["-Xclang", "-cl-ext=-all,+cl_khr_fp16,+__opencl_c_int64,+__opencl_c_generic_address_space"],
  ...["-Xclang", "-ast-dump", "-Werror", "-Wno-unknown-attributes", "-I", join(kernelsFolder(), "stand-ins/lint"), "-"],
];
const MAX_SHARED_BYTES = 32 * 1024;

export const hasClang: boolean = spawnSync(CLANG, ["--version"]).status === 0;

const PATTERNS: readonly [RegExp, string][] = [
  [/\bgoto\b/, "Metal has no goto"],
  [/\blong\s+long\b|\b(0x[\da-f]+|\d+)u?ll/i, "Metal has no long long"],
  [/(?<![\w\])]\s*)\[[\w\s&=,]*\]\s*[({]|\breturn\s*\[/, "Metal 3.1 has no lambdas"],
  [/(?<!precise::)\btanh\b/, "only precise::tanh is finite for large values"],
  [/\b(vertex|fragment|ray_data|object_data)\b/, "Metal reserves this word"],
  [/\b(__global|__local|__private|__constant|__CUDA\w*|asm|k3)\b/, "this exists only under a stand-in"],
  [/^\s*threadgroup\s[^*&(]*[[;]/, "declare threadgroup memory as SHARED"],
];

// Names in Metal's library that the stand-ins leave out. Under `using namespace metal`, a use of one's own is ambiguous.
const LIBRARY_NAMES = new Set(
  `all any array atomic bfloat ceil clz copysign cos cross ctz distance divide dot exp exp2 extract_bits fast floor fmax
  fmin fract insert_bits isfinite ldexp length log log2 matrix mix normalize popcount pow reflect rotate round rsqrt
  sampler saturate sign sin smoothstep sqrt step transpose trunc uniform vec`.split(/\s+/),
);

/** Has the compiler add up each kernel's threadgroup memory, since the sizes are expressions. */
function withSharedLimit(source: string): string {
  const sizes = new Map<number, string>();
  return afterEachShared(source, (name, before) => {
    const kernel = before.split(/\bkernel\s+void\b/).length;
    sizes.set(kernel, `${sizes.get(kernel) ?? 0} + (sizeof(${name}) + 15) / 16 * 16`);
    return ` static_assert(${sizes.get(kernel)} <= ${MAX_SHARED_BYTES}, "threadgroup memory is over 32 KiB");`;
  });
}

function faultsInTree(tree: string): string[] {
  const faults: string[] = [];
  let caller: string | undefined;
  // The depth of the member that clang wrote itself, while inside one.
  let implicitDepth = Number.POSITIVE_INFINITY;
  // The stand-in's own declarations end where the kernels start to use its namespace.
  for (const line of tree.slice(tree.search(/^.-UsingDirectiveDecl/m)).split("\n")) {
    const depth = line.indexOf("-");
    if (depth > implicitDepth) continue;
    implicitDepth = /Decl .* implicit /.test(line) ? depth : Number.POSITIVE_INFINITY;
    if (depth === implicitDepth) continue;

    const [, kind, address] = /-(\w+) (0x\w+)/.exec(line) ?? [];
    const [, type] = /'([^']*)'/.exec(line) ?? [];
    const [, name] = /Decl .*?(\w+)(?: '.*| definition)?$/.exec(line) ?? [];
    if (/VarDecl|FieldDecl|FunctionDecl|(?<!Implicit)CastExpr/.test(kind) && type?.includes("__generic")) {
      faults.push(`${name ?? "a cast"} (${type}): a pointer or reference needs an address space`);
    }
    if (kind === "CXXMethodDecl") faults.push(`${name}: a method's address space cannot be checked; use a function`);
    if (depth === 1 && LIBRARY_NAMES.has(name)) faults.push(`${name}: Metal's library has this name`);
    if (kind === "FunctionDecl") caller = address;
    const [, callee, calleeName] = /DeclRefExpr .* Function (0x\w+) '(\w+)'/.exec(line) ?? [];
    if (callee && callee === caller) faults.push(`${calleeName}: Metal has no recursion`);
  }
  return faults;
}

export function faultsInText(source: string): string[] {
  const faults: string[] = [];
  let [file, number] = ["prelude", 1];
  for (const line of withoutComments(source).split("\n")) {
    const moved = /^#line (\d+) "(.*)"/.exec(line);
    if (moved) {
      [file, number] = [moved[2], Number(moved[1])];
      continue;
    }
    for (const [pattern, why] of PATTERNS) if (pattern.test(line)) faults.push(`${file}:${number}: ${why}`);
    number++;
  }
  return faults;
}

export function faultsByClang(source: string): string[] {
  const options = { input: withSharedLimit(source), encoding: "utf8", maxBuffer: 2 ** 28 } as const;
  const { status, stdout, stderr } = spawnSync(CLANG, CLANG_ARGS, options);
  return status === 0 ? [...new Set(faultsInTree(stdout))] : (stderr.match(/^.*\berror: .*/gm) ?? [stderr]);
}
