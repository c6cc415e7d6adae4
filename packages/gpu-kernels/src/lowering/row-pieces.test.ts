// With limits this small, the conformance suite's shapes reach every way of cutting an operation into pieces.
import { conformanceCases } from "@k3-engine/kernels/conformance";
import { afterAll, beforeAll, test, vi } from "vitest";
import { createEmulatedBackend } from "../emulated.test-support.ts";
import type { GpuBackend } from "../index.ts";

vi.mock("./row-limits.ts", async (original) => ({
  ...(await original<object>()),
  PIECE_ELEMENTS: 1000,
  DELTA_SCRATCH_BYTES: 6000,
  ATTEND_SCRATCH_BYTES: 9000,
  CHOOSE_SCRATCH_BYTES: 2000,
}));

let backend: GpuBackend;
beforeAll(async () => {
  backend = await createEmulatedBackend({ checkAccesses: true });
}, 300_000);
afterAll(() => backend?.[Symbol.asyncDispose]());

const CUT =
  /^(write, copy|zero|add|gelu|sigmoidGate|glu|rotate|rmsNorm|mix|combine|route|convolve|deltaRule|attend\w*|choose|\w+Streams|poolRows)\b/;

for (const { name, run } of conformanceCases.filter((each) => CUT.test(each.name))) {
  test(`in small pieces: ${name}`, () => run(backend), 60_000);
}
