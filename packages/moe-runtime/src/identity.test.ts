// Saved states are trusted while ARITHMETIC_VERSION stays, so the bits must stay with it.
import { createHash } from "node:crypto";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { expect, test } from "vitest";
import { fixture } from "../../../tools/test-data.ts";
import { testEngine } from "./engine/engine.test-support.ts";
import { ARITHMETIC_VERSION } from "./identity.ts";

/** Never change a line: raise the version, and put its digests in the place of these. */
const DIGESTS = {
  1: {
    tiny: { exact: "41893147a6d22d61", int8: "1aca36e2c1ffb1a0" },
    "architectures/kimi-linear": { exact: "0ce1a8ff27205b35", int8: "e5aa43fd44db6f01" },
    "architectures/qwen3-moe": { exact: "c6ee6f4c557a63e1", int8: "b6806194282b73b1" },
    "architectures/granite-moe": { exact: "f90625c45c496f3c", int8: "7c40edea17600b52" },
  },
};

async function digestOf(model, exact) {
  const backend = createCpuBackend({ threads: 1, instructions: "portable" });
  const engine = await testEngine(fixture(model), exact, backend);
  using sequence = engine.createSequence();
  const [logits] = await engine.pass([{ sequence, tokens: [3, 14, 15, 9, 26], logitRows: 1 }]);
  const state = sequence.contents().map((x) => ({ kind: "read", x, into: new Float32Array(x.rows * x.columns) }));
  await backend.run(state);
  const hash = state.reduce((hash, { into }) => hash.update(into), createHash("sha256").update(logits));
  return hash.digest("hex").slice(0, 16);
}

test.each(Object.entries(DIGESTS[ARITHMETIC_VERSION]))(
  "the portable logits and state of %s are this version's",
  async (model, digests) => {
    const found = { exact: await digestOf(model, true), int8: await digestOf(model, false) };
    expect(found, "The bits have changed. If that is meant, raise ARITHMETIC_VERSION.").toEqual(digests);
  },
);
