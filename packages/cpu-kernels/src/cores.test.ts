import { spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { createCpuBackend } from "./index.ts";

vi.mock("node:child_process");

const levels = (...kinds) =>
  kinds
    .map(
      ([name, cores], i) =>
        `hw.perflevel${i}.physicalcpu: ${cores}\nhw.perflevel${i}.physicalcpu_max: 99\nhw.perflevel${i}.name: ${name}\n`,
    )
    .join("");

test.each([
  ["fast and slow cores", levels(["Performance", 12], ["Efficiency", 4]), 12],
  ["two kinds of fast core", levels(["Super", 6], ["Performance", 12]), 18],
  ["no levels", "hw.ncpu: 8\n", availableParallelism()],
  ["no sysctl", null, availableParallelism()],
])("the default threads of a mocked Mac with %s", async (_, stdout, threads) => {
  const platform = vi.spyOn(process, "platform", "get").mockReturnValue("darwin");
  onTestFinished(() => platform.mockRestore());
  spawnSync.mockReturnValue({ stdout });
  await using backend = createCpuBackend();
  expect(backend.name).toContain(` ${threads} thread`);
});
