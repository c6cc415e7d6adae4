import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { EngineStore } from "@k3-engine/expert-store/internal";
import { createReferenceBackend } from "@k3-engine/kernels";
import { expect, test, vi } from "vitest";
import { relativeError, splitRows } from "../../../../tools/golden.ts";
import { visionRows } from "../../../../tools/gpu/vision.ts";
import { editTensors } from "../../../../tools/safetensors.ts";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { syntheticTower, towerWith } from "../../../../tools/vision.ts";
import { TowerRunner } from "../engine/tower-runner.ts";
import { gridOf } from "../images/preprocess.ts";
import { towerScratchBytes } from "./tower.ts";

test.each([createCpuBackend, createReferenceBackend])("the rows are Moonshot's: %o", async (create) => {
  await using backend = await create();
  expect(await visionRows.run(backend)).toMatch(/in 42 rows/);
});

/** One block of the model in float64, with its patches in reading order. It gives one token's row at a time. */
function plainTower(weights, { width, data }, { rows, columns }, heads) {
  const range = (length) => [...Array(length).keys()];
  const dot = (a, b, at = 0) => {
    let sum = 0;
    for (let i = 0; i < a.length; i++) sum += a[i] * b[at + i];
    return sum;
  };
  const w = (name) => [...weights].find(([key]) => key.endsWith(`${name}.weight`))[1];
  const times = (matrix, x) => range(matrix.length / x.length).map((r) => dot(x, matrix, r * x.length));
  const plus = (a, b) => a.map((value, i) => value + b[i]);
  const rms = (x, gain, eps = 2 ** -23) => {
    const scale = 1 / Math.sqrt(dot(x, x) / x.length + eps);
    return x.map((value, i) => value * scale * gain[i]);
  };
  const geluTanh = (u) => (u / 2) * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (u + 0.044715 * u ** 3)));
  const density = (u) => Math.exp((-u * u) / 2) / Math.sqrt(2 * Math.PI);
  const geluErf = (u) => u * range(2000).reduce((sum, i) => sum + (density(((i + 0.5) * u) / 2000) * u) / 2000, 0.5);
  const [proj, table, channels] = [w("patch_embed.proj"), w("pos_emb"), w("norm0").length];
  const share = (entry, patch, patches, entries) =>
    Math.max(0, 1 - Math.abs(entry - Math.min(entries - 1, Math.max(0, ((patch + 0.5) * entries) / patches - 0.5))));

  const patch = new Float64Array(588);
  const patches = range(rows * columns).map((at) => {
    const [row, column] = [Math.floor(at / columns), at % columns];
    for (let i = 0; i < 588; i++) {
      const [c, y, x] = [Math.floor(i / 196), Math.floor(i / 14) % 14, i % 14];
      patch[i] = data[((row * 14 + y) * width + column * 14 + x) * 3 + c] / 127.5 - 1;
    }
    const x = times(proj, patch);
    for (let entry = 0; entry < 35; entry++) {
      const weight = share(Math.floor(entry / 7), row, rows, 5) * share(entry % 7, column, columns, 7);
      for (let c = 0; c < channels; c++) x[c] += weight * table[entry * channels + c];
    }
    const qkv = times(w("wqkv"), rms(x, w("norm0")));
    const d = qkv.length / 3 / heads;
    for (let i = 0; i < 2 * heads * d; i += 2) {
      const angle = (i % 4 ? row : column) * 10_000 ** ((-4 * Math.floor((i % d) / 4)) / d);
      const [a, b] = [qkv[i], qkv[i + 1]];
      qkv.splice(i, 2, a * Math.cos(angle) - b * Math.sin(angle), a * Math.sin(angle) + b * Math.cos(angle));
    }
    return { x, qkv, d };
  });

  function block({ x, qkv, d }) {
    const attended = range(heads).flatMap((head) => {
      const q = qkv.slice(head * d, (head + 1) * d);
      const powers = patches.map((other) => Math.exp(dot(q, other.qkv, (heads + head) * d) / Math.sqrt(d)));
      const sum = (of) => powers.reduce((total, power, t) => total + power * of(patches[t].qkv), 0);
      return range(d).map((c) => sum((other) => other[(2 * heads + head) * d + c]) / sum(() => 1));
    });
    const y = plus(x, times(w("wo"), attended));
    return rms(plus(y, times(w("fc1"), times(w("fc0"), rms(y, w("norm1"))).map(geluTanh))), w("final_layernorm"));
  }
  return (token) => {
    const corner = 2 * Math.floor(token / (columns / 2)) * columns + 2 * (token % (columns / 2));
    const z = [0, 1, columns, columns + 1].flatMap((offset) => block(patches[corner + offset]));
    return rms(times(w("proj.2"), times(w("proj.0"), z).map(geluErf)), w("post_norm"), 1e-5);
  };
}

test("other weights, on an image that takes several runs of rows and of queries, in the planned scratch", async () => {
  const sizes = { vt_hidden_size: 32, vt_intermediate_size: 64, qkv_hidden_size: 32, vt_num_attention_heads: 2 };
  const tower = towerWith({ ...sizes, vt_num_hidden_layers: 1 });
  const folder = scratchFolder();
  writeFileSync(join(folder, "model.safetensors"), Buffer.concat([...syntheticTower(tower)]));
  const weights = new Map();
  editTensors(join(folder, "model.safetensors"), (tensors) => {
    for (const [name, { bytes }] of tensors) {
      const words = Uint32Array.from({ length: bytes.length / 2 }, (_, i) => bytes.readUInt16LE(2 * i) << 16);
      weights.set(name, new Float32Array(words.buffer));
    }
  });
  const [width, height] = [28 * 30, 28 * 35];
  const image = { width, height, data: new Uint8Array(width * height * 3).map((_, i) => Math.imul(i, i + 7) >>> 11) };
  const grid = gridOf(image, tower.pixels);

  await using backend = await createCpuBackend();
  const allocate = vi.spyOn(backend, "allocate");
  await using runner = new TowerRunner(tower, backend, (layout) => EngineStore.open(folder, layout));
  const rows = splitRows(await runner.run(image, grid), grid.tokens);
  const rowOf = plainTower(weights, image, grid, 2);
  for (const token of [0, 29, 479, 480, 1023, 1024, 1049])
    expect(relativeError(rows[token], rowOf(token))).toBeLessThan(2e-5);
  const large = allocate.mock.calls.map(([bytes]) => bytes).filter((bytes) => bytes >= 2 ** 20);
  expect(large).toEqual([towerScratchBytes(tower, grid.tokens)]);
});
