import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { k3 } from "../cli.test-support.ts";
import { describePlan } from "./load.ts";

const absentGpu = process.platform === "darwin" ? "cuda" : "metal";

test("a library's option is named by its flag", async () => {
  const { status, stderr } = await k3(["run", "demo", "It", "--backend", absentGpu]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("To compute without it, use --backend cpu.")]);
});

test("doctor reports a GPU that is not there, from the real child process, and plans for the CPU", async () => {
  const { status, stdout } = await k3(["doctor", fixture("tiny"), "--backend", absentGpu]);
  expect(status).toBe(0);
  expect(stdout).toMatch(new RegExp(`GPU\n  ! ${absentGpu} cannot be used, so --backend auto.*Backend\n  cpu`, "s"));
  expect(stdout).not.toMatch(/crashed|is not a function/);
});

test("a limit of 0 is wrong usage", async () => {
  expect(await k3(["run", "demo", "It", "--gpu-memory", "0"])).toMatchObject({ status: 2, stdout: "" });
});

test("the plan's line shows the GPU's share", () => {
  const card = { bytes: { trunk: 20e9, sequences: 1e9, pass: 1e9, cache: 0 }, hostLayers: [1, 2, 3] };
  expect(describePlan({ totalBytes: 50e9, bytes: { trunk: 36e9, cache: 9e9 }, streamedLayers: [], card })).toBe(
    "Memory: up to 50 GB, with 36 GB of trunk and 9 GB of cache. " +
      "In GPU memory: 22 GB, with 20 GB of trunk and 0 B of cache. 3 layers cross the bus for each token.",
  );
});
