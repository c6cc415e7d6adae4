// The tiny checkpoint cannot show size bugs. These are the release's own headers, over sparse files.
import { closeSync, ftruncateSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { externalData, scratchFolder } from "../../../tools/test-data.ts";
import { loadModel } from "./index.ts";

const release = externalData("k3/release");
const [HIDDEN, LATENT, EPS] = [7168, 3584, 1e-5];

/** Shards 1, 2 and 94, all zeros, with the full index and the config cut to two layers. */
function sparseRelease(folder) {
  const config = JSON.parse(readFileSync(join(release, "config.json"), "utf8"));
  config.text_config.num_hidden_layers = 2;
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  const index = "model.safetensors.index.json";
  writeFileSync(join(folder, index), gunzipSync(readFileSync(join(release, `${index}.gz`))));

  const places = new Map();
  const shards = JSON.parse(readFileSync(join(release, "shards.json"), "utf8"));
  for (const { name, bytes } of [shards[0], shards[1], shards[93]]) {
    const head = gunzipSync(readFileSync(join(release, "headers", `${name}.head.gz`)));
    const file = openSync(join(folder, name), "w");
    writeSync(file, head);
    ftruncateSync(file, bytes);
    closeSync(file);
    for (const [tensor, { dtype, data_offsets }] of Object.entries(JSON.parse(head.toString("utf8", 8)))) {
      places.set(tensor, { path: join(folder, name), dtype, offset: head.length + data_offsets[0] });
    }
  }
  /** Sets one element of a tensor, and returns its offset in the file. */
  return (tensor, element, value) => {
    const { path, dtype, offset } = places.get(`language_model.${tensor}`);
    const float = Buffer.from(Float32Array.of(value).buffer);
    const bytes = { U8: Buffer.of(value), BF16: float.subarray(2), F32: float }[dtype];
    const file = openSync(path, "r+");
    writeSync(file, bytes, 0, bytes.length, offset + element * bytes.length);
    closeSync(file);
    return offset + element * bytes.length;
  };
}

test.skipIf(!release).each([true, false])(
  "the release's layout gives a predicted result (exact: %s)",
  async (exact) => {
    const folder = scratchFolder();
    const set = sparseRelease(folder);
    const [token, viaExpert, viaEmbedding] = [163_000, 163_500, 150_000];
    const moe = "model.layers.1.block_sparse_moe";
    // One path through the model: channel 0 of the embedding, through expert 895, into channel 1.
    expect(set("model.embed_tokens.weight", token * HIDDEN, 2)).toBeGreaterThan(2 ** 31);
    set("model.layers.1.post_attention_layernorm.weight", 0, 2 ** -6);
    set(`${moe}.gate.e_score_correction_bias`, 895, 1);
    set(`${moe}.routed_expert_down_proj.weight`, 0, 1);
    for (const matrix of ["w1", "w2", "w3"]) {
      expect(set(`${moe}.experts.895.${matrix}.weight_packed`, 0, 0x02)).toBeGreaterThan(2 ** 33);
      set(`${moe}.experts.895.${matrix}.weight_scale`, 0, matrix === "w2" ? 127 : 126);
    }
    set(`${moe}.routed_expert_norm.weight`, 0, 1);
    set(`${moe}.routed_expert_up_proj.weight`, LATENT, 1);
    for (const channel of [0, 1]) set("model.norm.weight", channel, 1);
    set("lm_head.weight", viaEmbedding * HIDDEN, 1);
    set("lm_head.weight", viaExpert * HIDDEN + 1, 1);

    // Both mixes are even blends of the embedding and the running sum, since their projections are zero.
    const normed = (values, width) => values.map((v) => v / Math.sqrt(Math.hypot(...values) ** 2 / width + EPS));
    const inner = (normed([1], HIDDEN)[0] * 2 ** -6) / 2;
    const routed = (4 * Math.tanh(inner / 4) * 25 * Math.tanh(inner / 25)) / (1 + Math.exp(-inner)) / 16;
    const predicted = normed([1, normed([routed], LATENT)[0] / 2], HIDDEN);

    await using model = await loadModel(folder, { exact });
    const steps = [];
    for await (const step of model.generate([token], { temperature: 0, maxTokens: 1 }).steps()) steps.push(step);
    const [{ logits }] = steps;
    expect(steps[0].token).toBe(viaExpert);
    expect(logits.filter((logit) => logit !== 0)).toHaveLength(2);
    expect(logits[viaEmbedding] / predicted[0]).toBeCloseTo(1, exact ? 4 : 3);
    expect(logits[viaExpert] / predicted[1]).toBeCloseTo(1, exact ? 4 : 3);
    expect(model.readStats()).toMatchObject({ expertReads: 16, expertBytesRead: 16 * 17_547_264 });
  },
  300_000,
);
