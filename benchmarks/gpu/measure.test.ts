import { expect, test } from "vitest";
import { createEmulatedBackend } from "../../packages/gpu-kernels/src/emulated.test-support.ts";
import { casesOf } from "./cases.ts";
import { run } from "./measure.ts";

const sizes = {
  ...{ hidden: 96, heads: 2, headWidth: 32, latent: 32, rope: 32, mixedVectors: 2, promptRows: 32 },
  ...{ experts: 8, expertsPerToken: 2, expertInput: 64, expertWidth: 32, rotatedBytes: 2 ** 14 },
};

test("every case runs on the emulator at tiny sizes", async () => {
  const backend = await createEmulatedBackend();
  const lines: string[] = [];
  for await (const line of run(backend, sizes, 0)) lines.push(line);
  await backend[Symbol.asyncDispose]();
  expect(lines.slice(2).map((line) => line.split(" | ")[0])).toEqual(
    ["copy", ...casesOf(sizes).map(({ name }) => name)].map((name) => `| ${name}`),
  );
  expect(lines.join()).not.toMatch(/NaN|Infinity/);
}, 300_000);
