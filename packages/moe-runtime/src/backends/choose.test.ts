import { createReferenceBackend } from "@k3-engine/kernels";
import { expect, onTestFinished, test, vi } from "vitest";
import { chooseBackend } from "./choose.ts";

const gpu = createReferenceBackend();

async function choose({ backend: name = "auto", ...options }, machine) {
  const gpus = {
    likelyGpu: () => "cuda",
    tryGpu: vi.fn(async (kind) => ({ kind, checks: [] })),
    openGpu: vi.fn(async () => gpu),
    ...machine,
  };
  const onWarning = vi.fn();
  const backend = await chooseBackend(name, { ...options, onWarning }, gpus);
  if (backend !== gpu) onTestFinished(() => backend[Symbol.asyncDispose]());
  return { backend, said: onWarning.mock.calls.join(""), ...gpus };
}

test("auto takes a GPU that passes, with the memory limit", async () => {
  const { backend, said, tryGpu, openGpu } = await choose({ gpuMemory: 24e9 });
  expect([backend === gpu, said]).toEqual([true, ""]);
  expect(tryGpu).toHaveBeenCalledWith("cuda", { memoryLimitBytes: 24e9 });
  expect(openGpu).toHaveBeenCalledWith("cuda", 24e9);
});

test("auto never opens a GPU that fails, and says why", async () => {
  const { backend, said, openGpu } = await choose({}, { tryGpu: async (kind) => ({ kind, failure: "It crashed." }) });
  expect(backend.name).toMatch(/^cpu/);
  expect(said).toMatch(/on the CPU, since cuda cannot be used. It crashed/);
  expect(openGpu).not.toHaveBeenCalled();
});

test("auto falls back if the GPU passes and then does not open", async () => {
  const { backend, said } = await choose({}, { openGpu: () => Promise.reject(new Error("Out of memory.")) });
  expect([backend.name, said]).toEqual([expect.stringMatching(/^cpu/), expect.stringContaining("Out of memory.")]);
});

test.each([
  ["auto on a machine without a GPU", {}, { likelyGpu: () => undefined }],
  ["cpu", { backend: "cpu" }, {}],
])("%s tries nothing and says nothing", async (_, flags, machine) => {
  const { backend, said, tryGpu } = await choose(flags, machine);
  expect([backend.name, said]).toEqual([expect.stringMatching(/^cpu/), ""]);
  expect(tryGpu).not.toHaveBeenCalled();
});

test("a named GPU that does not open is an error", async () => {
  const machine = { openGpu: () => Promise.reject(new Error("No driver.")) };
  await expect(choose({ backend: "cuda" }, machine)).rejects.toThrow(/the cuda backend. No driver.*backend: "cpu"/s);
});
