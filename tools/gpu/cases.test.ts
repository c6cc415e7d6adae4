import type { Backend } from "@k3-engine/kernels";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createEmulatedBackend } from "../../packages/gpu-kernels/src/emulated.test-support.ts";
import { readProgram } from "../../packages/gpu-kernels/src/gpu/program.ts";
import { likelyGpu, openGpu } from "../../packages/moe-runtime/src/backends/gpu.ts";
import { allCases, quickCases } from "./cases.ts";

function testAll(cases, openBackend) {
  let backend: Backend;
  beforeAll(async () => {
    backend = await openBackend();
  }, 300_000);
  afterAll(() => backend?.[Symbol.asyncDispose]());
  // A case asserts for itself.
  for (const { name, run } of cases) test(name, () => run(backend));
}

describe("on the emulator", () => {
  testAll(quickCases, () => createEmulatedBackend());
});

describe.runIf(likelyGpu())("on this machine's GPU", () => {
  testAll(allCases, () => openGpu(likelyGpu()));
});

describe("a planted fault is caught:", () => {
  const named = (pattern) => quickCases.find(({ name }) => pattern.test(name));

  test("a kernel whose tanh is 1% off", async () => {
    const program = readProgram();
    const files = program.files.map((file) =>
      file.kernels.some(({ name }) => name === "glu")
        ? { ...file, source: file.source.replaceAll("precise::tanh(", "precise::tanh(1.01f * ") }
        : file,
    );
    await using backend = await createEmulatedBackend({ program: { ...program, files } });
    await expect(named(/golden p1, exact/).run(backend)).rejects.toThrow(/largest error to be below 0.0001/);
  });

  test("a last bit that depends on the rows in a pass", async () => {
    await using backend = await createEmulatedBackend();
    const run = backend.run.bind(backend);
    const nudge = (op) => (op.kind === "rmsNorm" && op.x.rows === 3 ? { ...op, eps: 1.1 * op.eps } : op);
    backend.run = (ops, options) => run(ops.map(nudge), options);
    await expect(named(/rows in a pass/).run(backend)).rejects.toThrow(/same bits with 3 generated rows/);
  });
});
