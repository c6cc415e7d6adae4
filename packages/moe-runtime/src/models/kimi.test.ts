import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { writeSyntheticCheckpoint } from "@k3-engine/diagnostics";
import { createReferenceBackend } from "@k3-engine/kernels";
import { describe, expect, test } from "vitest";
import { expectedRows, goldenCases, relativeError } from "../../../../tools/golden.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { argmax, feed, oracleRoutes, replay, testEngine } from "../engine/engine.test-support.ts";

describe.each([
  ["SIMD", createCpuBackend],
  ["reference", createReferenceBackend],
])("exact, on the %s backend", (_, createBackend) => {
  test.each(goldenCases)("$name has the oracle's logits, tokens and experts", async (golden) => {
    const engine = await testEngine(fixture("tiny"), true, createBackend());
    const chosen = Array.from({ length: 7 }, () => []);
    const pairs = await replay(engine, golden, (layer, ids) => {
      for (let i = 0; i < ids.length; i += 4) chosen[layer - 1].push([...ids.slice(i, i + 4).sort()]);
    });

    for (const { got, want } of pairs) expect(relativeError(got, want)).toBeLessThan(1e-4);
    expect(pairs.slice(-golden.greedyIds.length).map(({ got }) => argmax(got))).toEqual(golden.greedyIds);
    const byPosition = chosen[0].map((_, position) => chosen.flatMap((layer) => layer[position]));
    expect(byPosition).toEqual(expectedRows(`${golden.name}.expert_ids`));
  });
});

describe("the default int8 path", () => {
  test("stays within the limits measured for it", async () => {
    const engine = await testEngine(fixture("tiny"), false);
    const pairs = [];
    for (const golden of goldenCases) pairs.push(...(await replay(engine, golden)));
    const errors = pairs.map(({ got, want }) => relativeError(got, want)).sort((a, b) => a - b);

    expect(errors[errors.length >> 1]).toBeGreaterThan(1e-3);
    expect(errors[errors.length >> 1]).toBeLessThan(0.1);
    expect(pairs.filter(({ got, want }) => argmax(got) === argmax(want)).length / pairs.length).toBeGreaterThan(0.85);
  });

  test("is close on every row when it is given the oracle's experts", async () => {
    const engine = await testEngine(fixture("tiny"), false);
    for (const golden of goldenCases) {
      const pairs = await replay(engine, golden, oracleRoutes(golden));
      for (const { got, want } of pairs) expect(relativeError(got, want)).toBeLessThan(0.12);
    }
  });
});

test.each([
  { kdaHeads: 5, kdaHeadWidth: 64, mlaHeads: 3, experts: 300, expertsPerToken: 7, layers: 3, hidden: 160 },
  {
    kdaHeads: 1,
    mlaHeads: 8,
    valueWidth: 20,
    nopeWidth: 24,
    ropeWidth: 8,
    mlaEvery: 2,
    blockLayers: 1,
    vocabulary: 777,
  },
  { denseLayers: 0, sharedExperts: 0, experts: 3, expertsPerToken: 3, blockLayers: 12, expertInput: 224 },
  { denseLayers: 2, layers: 2 },
])("the SIMD and reference backends agree on the shape %j", async (sizes) => {
  const folder = scratchFolder();
  await writeSyntheticCheckpoint(folder, { preset: "tiny", ...sizes }, { seed: 3 });
  const pieces = [[5, 300, 17, 17, 511, 0, 42], [9], [400]];
  const got = await feed(await testEngine(folder, true), pieces);
  const want = await feed(await testEngine(folder, true, createReferenceBackend()), pieces);
  expect(got).toHaveLength(9);
  for (const [i, row] of got.entries()) expect(relativeError(row, [...want[i]])).toBeLessThan(1e-4);
});
