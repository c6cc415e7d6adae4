import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readProgram } from "@k3-engine/gpu-kernels";
import { afterEach, beforeEach, expect, test } from "vitest";
import { compileKernels, knownArchitectures } from "../scripts/nvcc.ts";
import { FATBIN, hashOf, RECORD, readCompiled } from "./compiled.ts";

const nvcc = process.env.NVCC || "nvcc";
let folder: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "k3-cuda-"));
});
afterEach(() => rmSync(folder, { recursive: true }));

test("missing kernels, and those of another source, are refused", () => {
  expect(() => readCompiled(folder, "old")).toThrow(/found none.*nvcc/);
  writeFileSync(join(folder, FATBIN), "code");
  writeFileSync(join(folder, RECORD), JSON.stringify({ version: 1, sourceHash: hashOf("old") }));
  expect(readCompiled(folder, "old").toString()).toBe("code");
  expect(() => readCompiled(folder, "new")).toThrow(/found others.*nvcc/);
});

test.runIf(knownArchitectures(nvcc))("nvcc compiles an entry for every kernel", () => {
  const program = readProgram();
  compileKernels(program, { nvcc, folder, architectures: ["90"], withPtx: false });
  const code = Buffer.from(readCompiled(folder, program.source));
  expect(program.kernels.filter(({ name }) => !code.includes(`k3_${name}\0`))).toEqual([]);
});
