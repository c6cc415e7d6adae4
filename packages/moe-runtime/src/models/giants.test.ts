// The models of fixtures/giants. tools/gpu/cases.test.ts runs them on the emulator and on a GPU.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { createReferenceBackend } from "@k3-engine/kernels";
import { describe, expect, test } from "vitest";
import { giantDefault, giantOracle, giantSameBits, giants, oracleCases } from "../../../../tools/gpu/giants.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { loadModel } from "../model.ts";
import { replyOf } from "../sharing/replies.test-support.ts";

describe.each(giants)("%s", (name) => {
  test("has the oracle's logits and tokens on the CPU, and is near them by default", async () => {
    await using backend = createCpuBackend();
    await giantDefault(name).run(backend);
    await giantOracle(name).run(backend);
  });

  test("has them on the reference backend", async () => {
    await giantOracle(name).run(createReferenceBackend());
  });

  test("has the same bits with cuts, a cache, drafts, neighbours and reused state", async () => {
    await using backend = createCpuBackend();
    await giantSameBits(name, false).run(backend);
  });

  test("has the same bits from a state on disk, with other threads", async () => {
    const [folder, stateFolder] = [fixture(`giants/${name}`), scratchFolder()];
    const { promptIds } = oracleCases(name)[3];
    async function reply(prompt, options, maxTokens = 3) {
      await using model = await loadModel(folder, options);
      return await replyOf(model, prompt, { maxTokens, temperature: 0, ignoreEos: true });
    }
    await reply(promptIds.slice(0, 99), { threads: 1, stateFolder }, 1);
    const resumed = await reply(promptIds, { threads: 3, stateFolder });
    expect(resumed.stats.cachedTokens).toBeGreaterThan(90);
    expect(resumed.reply).toEqual((await reply(promptIds, { threads: 2 })).reply);
  });
});

/** Changes the fields of each operation of one kind. */
const inOps = (kind, change) => ({ ops: (op) => (op.kind === kind ? { ...op, ...change(op) } : op) });
const inConfig = (change) => ({ config: (config) => change(config.text_config ?? config) });

const MISTAKES = {
  "kimi-k3.1-pro": {
    "attends to every position": inConfig(({ dsa_config }) => Object.assign(dsa_config, { index_topk: 128 })),
    "leaves out the LayerNorm's bias": inOps("layerNorm", () => ({ bias: undefined })),
    "never lets a query choose itself": inOps("choose", ({ start }) => ({ start: Math.max(0, start - 1) })),
  },
  "gpt-oss": {
    "leaves out the sinks": inOps("attend", () => ({ sinks: undefined })),
    "truncates YaRN's ramp": inConfig(({ rope_scaling }) => Object.assign(rope_scaling, { truncate: true })),
    "leaves the query's own position out of the window's length": inConfig((config) => config.sliding_window++),
  },
  "deepseek-v4.1-flash": {
    "lets later indexers choose outside the candidates": inOps("choose", () => ({ within: undefined })),
    "rotates the first channels": inOps("rotate", ({ before }) => ({ before: 0, after: before })),
    "pads n-grams with another token": inConfig((config) => config.engram_pad_token_id++),
  },
  "glm-5.3": {
    "rotates halves and not adjacent pairs": inOps("rotate", () => ({ adjacent: false })),
    "rotates the indexer's last channels": inOps("rotate", ({ after }) => after && { before: after, after: 0 }),
    "scales the scores by head_dim": inOps("attendChosen", () => ({ scale: 1 / 8 })),
  },
  "glm-5.3-flash": {
    "pools keys without the slots' bias": inOps("poolRows", () => ({ bias: undefined })),
    "leaves out KDA's lower bound": inOps("deltaRule", () => ({ lowerBound: 0 })),
    "clamps only the routed experts": inOps("glu", () => ({ activation: { gateCap: 0, upCap: 0 } })),
  },
};

describe.each(giants)("the oracle of %s catches an engine that", (name) => {
  test.each(Object.entries(MISTAKES[name]))("%s", async (_, { ops = (op) => op, config: change }) => {
    const folder = scratchFolder();
    cpSync(fixture(`giants/${name}`), folder, { recursive: true });
    const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
    change?.(config);
    writeFileSync(join(folder, "config.json"), JSON.stringify(config));
    await using backend = createCpuBackend();
    const run = backend.run.bind(backend);
    backend.run = (recorded, options) => run(recorded.map(ops), options);
    await expect(giantOracle(name, undefined, folder).run(backend)).rejects.toThrow(/largest error|oracle's token/);
  });
});
