import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import type { Backend } from "@k3-engine/kernels";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createCudaBackend } from "./index.ts";

const hasDriver = spawnSync("/sbin/ldconfig", ["-p"], { encoding: "utf8" }).stdout?.includes("libcuda.so.1");
const hasGpu = existsSync("/dev/nvidiactl");

test.skipIf(hasDriver || hasGpu)("a missing driver is named", async () => {
  await expect(createCudaBackend()).rejects.toThrow(/needs NVIDIA's driver.*another backend/s);
});

test.each([0, -1, 1.5, Number.NaN])("a memory limit of %d is refused", async (memoryLimitBytes) => {
  await expect(createCudaBackend({ memoryLimitBytes })).rejects.toThrow(/Expected memoryLimitBytes/);
});

describe.runIf(hasGpu)("on a GPU", () => {
  let backend: Backend;
  beforeAll(async () => {
    backend = await createCudaBackend();
  });
  afterAll(() => backend?.[Symbol.asyncDispose]());

  test.each(conformanceCases)("$name", ({ run }) => run(backend));
});
