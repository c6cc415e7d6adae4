import { createReferenceBackend } from "@k3-engine/kernels";
import { expect, onTestFinished, test, vi } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";
import { describePlan } from "../engine/load.ts";
import { openBackend } from "./choose.ts";

const gpu = createReferenceBackend();
const absentGpu = process.platform === "darwin" ? "cuda" : "metal";

async function choose(flags, machine) {
  const gpus = {
    likelyGpu: () => "cuda",
    tryGpu: vi.fn(async (kind) => ({ kind, checks: [] })),
    openGpu: vi.fn(async () => gpu),
    ...machine,
  };
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const backend = await openBackend({ backend: "auto", ...flags }, undefined, gpus);
  if (backend !== gpu) onTestFinished(() => backend[Symbol.asyncDispose]());
  return { backend, said: write.mock.calls.join(""), ...gpus };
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
  await expect(choose({ backend: "cuda" }, machine)).rejects.toThrow(/the cuda backend. No driver.*--backend cpu/s);
});

test("doctor reports a GPU that is not there, from the real child process, and plans for the CPU", async () => {
  const { status, stdout } = await k3(["doctor", fixture("tiny"), "--backend", absentGpu]);
  expect(status).toBe(0);
  expect(stdout).toMatch(new RegExp(`GPU\n  ! ${absentGpu} cannot be used.*Backend\n  cpu`, "s"));
  expect(stdout).not.toMatch(/crashed|is not a function/);
});

test("a limit of 0 is wrong usage", async () => {
  expect(await k3(["run", "demo", "It", "--gpu-memory", "0"])).toMatchObject({ status: 2, stdout: "" });
});

test("the plan's line shows the card's share", () => {
  const card = { bytes: { trunk: 20e9, sequences: 1e9, pass: 1e9, cache: 0 }, hostLayers: [1, 2, 3] };
  expect(describePlan({ totalBytes: 50e9, bytes: { trunk: 36e9, cache: 9e9 }, streamedLayers: [], card })).toBe(
    "Memory: up to 50 GB, with 36 GB of trunk and 9 GB of cache. " +
      "On the card: 22 GB, with 20 GB of trunk and 0 B of cache. 3 layers cross the bus for each token.",
  );
});
