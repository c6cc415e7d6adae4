// Reads the kernels that ship in ../../kernels, and joins them into the one text that a GPU compiles.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Kernel, parseKernels } from "./signatures.ts";

export type { Kernel };

export interface Program {
  /** Metal Shading Language that includes nothing but <metal_stdlib>. */
  readonly source: string;
  readonly kernels: readonly Kernel[];
  /** The same for each `.metal` file alone. */
  readonly files: readonly { name: string; source: string; kernels: readonly Kernel[] }[];
}

// A stand-in for <metal_stdlib> defines SHARED itself. Apple has documented both spellings of the pragma.
const PRELUDE = `#include <metal_stdlib>
#ifndef SHARED
#define SHARED threadgroup
#pragma STDC FP_CONTRACT OFF
#pragma METAL fp contract(off)
#endif
`;

/** This module lies one folder deep once it is bundled into dist, and two in src. */
export function kernelsFolder(): string {
  const fromDist = fileURLToPath(new URL("../kernels", import.meta.url));
  return existsSync(fromDist) ? fromDist : fileURLToPath(new URL("../../kernels", import.meta.url));
}

/** Puts each header in place of its first `#include`. `#line` keeps compilers' messages pointing at the real files. */
function expand(folder: string, name: string, included: Set<string>): string {
  if (included.has(name)) return "";
  included.add(name);
  const lines = readFileSync(join(folder, name), "utf8")
    .split("\n")
    .map((line, index) => {
      if (/^\s*#\s*(pragma once|include <metal_stdlib>)/.test(line)) return "";
      if (!/^\s*#\s*include\b/.test(line)) return line;
      const header = /include "([\w-]+\.h)"/.exec(line)?.[1];
      if (!header || !existsSync(join(folder, header))) {
        throw new Error(`${name}:${index + 1}: Expected <metal_stdlib> or a header beside this file, found ${line}.`);
      }
      return `${expand(folder, header, included)}#line ${index + 2} "${name}"`;
    });
  return `#line 1 "${name}"\n${lines.join("\n")}\n`;
}

/** Throws if a kernel is not in the one shape that Metal, CUDA and the emulator all call. */
export function readProgram(folder: string = kernelsFolder()): Program {
  const names = readdirSync(folder)
    .filter((name) => name.endsWith(".metal"))
    .sort();
  const files = names.map((name) => {
    const source = PRELUDE + expand(folder, name, new Set());
    return { name, source, kernels: parseKernels(name, source) };
  });
  const kernels = files.flatMap((file) => file.kernels);
  const repeated = kernels.find(({ name }, index) => kernels.findIndex((other) => other.name === name) < index);
  if (repeated) throw new Error(`Expected one kernel named ${repeated.name}, found several. Rename one.`);
  const included = new Set<string>();
  return { source: PRELUDE + names.map((name) => expand(folder, name, included)).join(""), kernels, files };
}
