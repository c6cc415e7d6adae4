import { conformanceCases } from "@k3-engine/kernels/conformance";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createEmulatedBackend } from "./emulated.test-support.ts";
import { type GpuBackend, readProgram } from "./gpu/index.ts";

describe("the emulated kernels", () => {
  let backend: GpuBackend;
  beforeAll(async () => {
    backend = await createEmulatedBackend({ checkAccesses: true });
  });
  afterAll(() => backend?.[Symbol.asyncDispose]());

  for (const { name, run } of conformanceCases) test(name, () => run(backend));
});

describe("the suite fails on", () => {
  test.each([
    ["a norm that forgets its epsilon", / \+ eps\b/g, ""],
    ["a norm without its barriers", /threadgroup_barrier\(.*?\);/g, ";"],
  ])("%s", async (_, from, to) => {
    const program = readProgram();
    const plant = (file) => (file.name === "norm.metal" ? { ...file, source: file.source.replace(from, to) } : file);
    const files = program.files.map(plant);
    await using backend = await createEmulatedBackend({ program: { ...program, files }, checkAccesses: true });
    const run = (name) => conformanceCases.find((one) => one.name === name).run(backend);

    await run("add");
    await expect(run("rmsNorm")).rejects.toThrow(/rmsNorm/);
  });
});
