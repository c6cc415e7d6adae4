import { type Backend, createReferenceBackend } from "@k3-engine/kernels";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { createCpuBackend } from "../../../cpu-kernels/src/index.ts";
import { createEmulatedBackend } from "../emulated.test-support.ts";
import { Encoder } from "../gpu/encoder.ts";
import { readProgram } from "../gpu/program.ts";
import { selfTestChecks } from "./checks.ts";

const cpu = createCpuBackend({ threads: 1 });
const { dispatch } = Encoder.prototype;
const kernels = readProgram().kernels.map(({ name }) => name);
/** The first check that runs each kernel. */
const checkOf = new Map();
const results = [];
let gpu: Backend;

const intercept = (around) =>
  vi.spyOn(Encoder.prototype, "dispatch").mockImplementation(function (work) {
    around(work.kernel, () => dispatch.call(this, work));
  });

beforeAll(async () => {
  gpu = await createEmulatedBackend();
  for (const check of selfTestChecks) {
    const spy = intercept((kernel, run) => {
      if (!checkOf.has(kernel)) checkOf.set(kernel, check);
      run();
    });
    results.push(await check.run(gpu, cpu));
    spy.mockRestore();
  }
}, 300_000);
afterEach(() => void vi.restoreAllMocks());
afterAll(() => Promise.all([gpu, cpu].map((backend) => backend?.[Symbol.asyncDispose]())));

test("the emulated kernels pass, with room for another GPU's rounding", () => {
  expect(results.filter(({ failure }) => failure !== undefined)).toEqual([]);
  const inFloats = results.filter(({ name }) => !/(linear|[eE]xpert) \((int8|mxfp4)\)/.test(name));
  expect(inFloats.filter(({ error }) => error > 3e-6)).toEqual([]);
});

test("every kernel is dispatched", () => {
  expect([...checkOf.keys()].sort()).toEqual([...kernels].sort());
});

test.each(kernels)("it fails if %s does nothing", async (broken) => {
  intercept((kernel, run) => kernel === broken || run());
  // A fresh backend has no right answers left in its temporaries.
  await using fresh = await createEmulatedBackend();
  expect((await checkOf.get(broken).run(fresh, cpu)).failure).toMatch(/relative error/);
});

test("it catches a kernel that is slightly wrong", async () => {
  const program = readProgram();
  const files = program.files
    .filter(({ kernels }) => kernels.some(({ name }) => name === "glu"))
    .map((file) => ({ ...file, source: file.source.replaceAll("precise::tanh(", "precise::tanh(1.001f * ") }));
  await using wrong = await createEmulatedBackend({ program: { ...program, files } });
  expect(await checkOf.get("glu").run(wrong, cpu)).toMatchObject({
    error: expect.closeTo(0.002, 2),
    failure: expect.any(String),
  });
  expect((await checkOf.get("sigmoid_gate").run(wrong, cpu)).failure).toBeUndefined();
});

test("an operation's error becomes the failure", async () => {
  const failing = Object.assign(createReferenceBackend(), { run: () => Promise.reject(new Error("Page fault.")) });
  expect(await selfTestChecks[0].run(failing, cpu)).toEqual({ name: selfTestChecks[0].name, failure: "Page fault." });
});
