// Checkpoints of the Llama family that tools/to-fp8.ts has converted.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectedRows, relativeError } from "../../../../tools/golden.ts";
import { editTensors } from "../../../../tools/safetensors.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { convertToFp8 } from "../../../../tools/to-fp8.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { loadModel } from "../model.ts";
import { inspectModel } from "../model-info.ts";
import { previewModel } from "../preview.ts";

const expected = (name) => expectedRows(name, "architectures/logits.safetensors");
const [prompt] = expected("prompt");

async function converted(name, edit = undefined) {
  const folder = join(scratchFolder(), name);
  await convertToFp8(fixture(`architectures/${name}`), folder);
  if (edit) editTensors(join(folder, "model.safetensors"), edit);
  return folder;
}

/** Each of these matrices is one block. */
function dequantize(tensors) {
  for (const [name, { dtype, shape, bytes }] of tensors) {
    if (dtype !== "F8_E4M3") continue;
    const scale = Buffer.from(tensors.get(`${name}_scale_inv`).bytes).readFloatLE();
    const values = Float32Array.from(bytes, (code: number) => {
      const [exponent, fraction] = [(code >> 3) & 15, (code & 7) / 8];
      return scale * (code & 128 ? -1 : 1) * (exponent ? (1 + fraction) * 2 ** (exponent - 7) : fraction / 64);
    });
    tensors.set(name, { dtype: "F32", shape, bytes: new Uint8Array(values.buffer) }).delete(`${name}_scale_inv`);
  }
}

test.each(["olmoe", "granite-moe"])("%s in FP8 has the logits of its values, held or streamed", async (name) => {
  const [folder, floats] = [await converted(name), await converted(name, dequantize)];
  rmSync(join(floats, "model.safetensors.index.json"));
  const got = bits(await feed(await testEngine(folder, true), [prompt]));
  expect(got).toEqual(bits(await feed(await testEngine(floats, true), [prompt])));
  const streamed = await testEngine(folder, true, undefined, { plan: { streamedLayers: [0, 1] } });
  expect(bits(await feed(streamed, [prompt.slice(0, 39), prompt.slice(39)]))).toEqual(got);
});

test("the conversion takes fused experts apart rightly", async () => {
  const got = await feed(await testEngine(await converted("granite-moe"), true), [prompt]);
  const errors = expected("granite-moe").map((row, i) => relativeError(got[i], row));
  // A weight is off by up to 6%, and a few rows choose other experts.
  expect(errors.sort((a, b) => a - b)[prompt.length / 2]).toBeLessThan(0.1);
});

test("the layers stay in FP8 on the default path", async () => {
  using info = await inspectModel(await converted("qwen3"));
  const [exact, rounded] = await Promise.all([true, false].map((exact) => previewModel(info, { exact })));
  // Only the head differs: it has 2 bytes a weight, or 1 and 512 bytes of scales.
  expect(exact.trunkBytes - rounded.trunkBytes).toBe(info.vocabularySize * 64 - 512);
});

test.each([
  ["self_attn.o_proj.weight", [0xff], /logit|finite/],
  ["block_sparse_moe.experts.2.up_proj.weight", [0x7f], /logit|finite/],
  ["block_sparse_moe.experts.2.up_proj.weight_scale_inv", [0, 0, 0x80, 0x7f], /Expert 2 of layer 0 .* not finite/],
])("%s with the bytes %j is an error, not an output", async (tensor, bytes, message) => {
  const damage = (tensors) => tensors.get(`model.layers.0.${tensor}`).bytes.set(bytes);
  await using model = await loadModel(await converted("granite-moe", damage));
  await expect(model.generate(prompt, { maxTokens: 1 })[Symbol.asyncIterator]().next()).rejects.toThrow(message);
});
