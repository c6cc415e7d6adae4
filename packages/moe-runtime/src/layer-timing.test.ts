import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { expect, test, vi } from "vitest";
import { fixture } from "../../../tools/test-data.ts";
import { timeLayers } from "./layer-timing.ts";
import { inspectModel } from "./model-info.ts";
import { architectureToPreview } from "./preview.ts";

const GIANTS = ["deepseek-v4.1-flash", "glm-5.3", "glm-5.3-flash", "gpt-oss", "kimi-k3.1-pro"];
const MODELS = [
  "tiny",
  "architectures/granite-moe-fused",
  "architectures/llama-3",
  ...GIANTS.map((name) => `giants/${name}`),
];

test.each(MODELS)("the layers of %s run on made-up weights, and are charged what they take", async (name) => {
  using info = await inspectModel(fixture(name));
  const architecture = architectureToPreview(info);
  const { layers, perToken } = architecture.experts;
  await using cpu = createCpuBackend({ threads: 1 });
  // A second for each expert, and a minute for each router.
  let nowMs = 0;
  using _clock = vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  const run = cpu.run.bind(cpu);
  const values = [];
  cpu.run = async (ops, options) => {
    for (const { kind } of ops) nowMs += { expert: 1000, biasedExpert: 1000, route: 60_000 }[kind] ?? 0;
    await run(ops, options);
    values.push(...ops.flatMap((op) => (op.kind === "read" ? [...op.into] : [])));
  };
  const times = await timeLayers(architecture, cpu, { exact: false, isPacked: false, contextTokens: 100 });
  expect(times).toEqual({ trunkSeconds: 60 * layers.length, expertSeconds: layers.length * perToken });
  expect(values.every(Number.isFinite) && values.some(Boolean)).toBe(true);
});
