import { conformanceCases } from "@k3-engine/kernels/conformance";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { allSamples, damagedNumbers } from "../../../tools/damaged-ops.ts";
import { fuzzing } from "../../../tools/fuzz.ts";
import { createEmulatedBackend } from "./emulated.test-support.ts";
import { type GpuBackend, readProgram } from "./index.ts";

describe("the emulated kernels", () => {
  let backend: GpuBackend;
  beforeAll(async () => {
    backend = await createEmulatedBackend({ checkAccesses: true });
  });
  afterAll(() => backend?.[Symbol.asyncDispose]());

  for (const { name, run } of conformanceCases) test(name, () => run(backend));

  // A host cannot know what a kernel's arguments mean, so this rests on checkOp and the lowering.
  test("stay inside their bindings for any damaged operation that is not refused", async () => {
    const samples = allSamples((byteLength) => backend.allocate(byteLength));
    const ran = new Set();
    const attempt = (op) =>
      backend.run([op]).then(
        () => void ran.add(op.kind),
        (error) => void expect(error.message).toMatch(/^(Bad "\w+" operation\. )?Expected /),
      );
    await fc.assert(fc.asyncProperty(damagedNumbers(samples), attempt), fuzzing(2000));
    expect(ran).toEqual(new Set(samples.map(({ kind }) => kind)));
  });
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
