// The reference against truth from elsewhere: Moonshot's model code, real weights, and values worked out by hand.
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { externalData, fixture } from "../../../../tools/test-data.ts";
import { columnsOf, rowsOf } from "../conformance/rig.ts";
import { createReferenceBackend, type Tensor } from "../index.ts";
import { row } from "./memory.ts";

const backend = createReferenceBackend();

function load(...paths: string[]) {
  const entries = paths.flatMap((path) => {
    const file = readFileSync(path);
    const start = 8 + Number(file.readBigUInt64LE());
    const { __metadata__, ...header } = JSON.parse(file.toString("utf8", 8, start));
    return Object.entries(header).map(([name, { dtype, shape, data_offsets }]) => {
      const { buffer } = new Uint8Array(file.subarray(start + data_offsets[0], start + data_offsets[1]));
      return [name.replace("language_model.model.", ""), { dtype, shape, buffer }];
    });
  });
  return Object.fromEntries(entries);
}

const at = (buffer) => ({ memory: backend.wrap(buffer), byteOffset: 0 });
const flat = (x: Tensor) => Array.from({ length: x.rows }, (_, r) => [...row(x, r)]).flat();
const empty = (rows: number, columns: number) => tensor(new Float32Array(rows * columns), rows);

function tensor(values: ArrayLike<number>, rows = 1): Tensor {
  const columns = values.length / rows;
  return { ...at(Float32Array.from(values).buffer), rows, columns, stride: columns };
}

function stored({ dtype, shape, buffer }): Tensor {
  const widened = dtype === "BF16" ? Uint32Array.from(new Uint16Array(buffer), (half) => half << 16).buffer : buffer;
  return tensor(dtype === "I32" ? new Int32Array(buffer) : new Float32Array(widened), shape.length > 1 ? shape[0] : 1);
}

function mxfp4(packed, scales) {
  const [rows, pairs] = packed.shape;
  return { format: "mxfp4", rows, columns: pairs * 2, values: at(packed.buffer), scales: at(scales.buffer) };
}

async function apply(kind: string, operands, rows: number, columns: number) {
  const out = empty(rows, columns);
  await backend.run([{ kind, ...operands, out }]);
  return out;
}

const linear = (x, weights) => apply("linear", { x, weights, exact: true }, x.rows, weights.rows);

function expectClose(got: Tensor, want: Tensor | number[]) {
  const [a, b] = [flat(got), Array.isArray(want) ? want : flat(want)];
  expect(a.length).toBe(b.length);
  expect(Math.hypot(...a.map((value, i) => value - b[i])) / Math.hypot(...b)).toBeLessThan(2e-6);
}

describe("the trace of Moonshot's code", () => {
  const shards = readdirSync(fixture("tiny")).filter((name) => name.endsWith(".safetensors"));
  const model = load(...shards.map((name) => fixture(`tiny/${name}`)));
  const trace = load(fixture("tiny-expected/trace-p7.safetensors"));
  const activation = { gateCap: 4, upCap: 25 };
  const seen = (name: string) => stored(trace[`layers.${name}`]);
  const vector = (name: string) => stored(model[`layers.${name}`]);
  const matrix = (name: string) => {
    const { shape, buffer } = model[`layers.${name}.weight`];
    return { format: "bf16", rows: shape[0], columns: shape[1], values: at(buffer) };
  };
  const norm = (x, name: string, eps = 1e-5) => {
    return apply("rmsNorm", { x, weight: vector(`${name}.weight`), eps }, 7, x.columns);
  };
  const place = (x, out, first: number) => backend.run([{ kind: "copy", x, out: columnsOf(out, first, x.columns) }]);

  test("attention residuals and the norm", async () => {
    const x = empty(7, 3 * 128);
    for (const [i, block] of [stored(trace.embed), seen("2.out"), seen("4.out")].entries())
      await place(block, x, i * 128);
    const [weight, projection] = ["norm", "proj"].map((part) => vector(`5.self_attention_res_${part}.weight`));
    const mixed = await apply("mix", { x, norm: weight, projection, eps: 1e-5 }, 7, 128);
    expectClose(mixed, seen("5.attn_mix"));
    expectClose(await norm(mixed, "5.input_layernorm"), seen("5.attn_in"));
  });

  test("KDA", async () => {
    const x = seen("1.attn_in");
    const project = (name: string, input = x) => linear(input, matrix(`1.self_attn.${name}_proj`));
    const inputs = {};
    for (const name of ["q", "k", "v"]) {
      const taps = vector(`1.self_attn.${name}_conv1d.weight`);
      inputs[name] = await apply(
        "convolve",
        { x: await project(name), taps, history: empty(3, 96), commitRows: 7 },
        7,
        96,
      );
      expectClose(inputs[name], seen(`1.kda_${name}`));
    }
    const state = empty(96, 32);
    const gates = {
      forget: await project("f_b", await project("f_a")),
      forgetBias: vector("1.self_attn.dt_bias"),
      beta: await project("b"),
      aLog: columnsOf(vector("1.self_attn.A_log"), 0, 3),
    };
    const o = await apply("deltaRule", { ...inputs, ...gates, lowerBound: -5, state, commitRows: 7 }, 7, 96);
    expectClose(o, seen("1.kda_o"));
    expectClose(state, seen("1.kda_state"));
    const gated = await apply(
      "sigmoidGate",
      { x: await norm(o, "1.self_attn.o_norm"), gate: await project("g") },
      7,
      96,
    );
    expectClose(gated, seen("1.attn_gated"));
  });

  test("absorbed MLA", async () => {
    const keys = empty(7, 96);
    await place(seen("3.mla_latent"), keys, 0);
    await place(seen("3.mla_k_rot"), keys, 64);
    const shared = { weights: matrix("3.self_attn.kv_b_proj"), heads: 2, keyRows: 64 };
    const q = await apply("absorbKeys", { ...shared, x: seen("3.mla_q") }, 7, 192);
    const values = columnsOf(keys, 0, 64);
    const latent = await apply("attend", { q, keys, values, heads: 2, kvHeads: 1, scale: 96 ** -0.5 }, 7, 128);
    const x = await apply("expandValues", { ...shared, x: latent }, 7, 64);
    const gate = await linear(seen("3.attn_in"), matrix("3.self_attn.g_proj"));
    expectClose(await apply("sigmoidGate", { x, gate }, 7, 64), seen("3.attn_gated"));
  });

  test("the router, the experts and the shared MLP", async () => {
    const moe = "1.block_sparse_moe";
    const x = seen("1.mlp_in");
    const [ids, weights, out] = [empty(7, 4), empty(7, 4), empty(28, 96)];
    const [logits, bias] = [await linear(x, matrix(`${moe}.gate`)), vector(`${moe}.gate.e_score_correction_bias`)];
    await backend.run([{ kind: "route", logits, bias, scoring: "sigmoid", renormalize: true, scale: 1, ids, weights }]);
    for (let r = 0; r < 7; r++) expect(row(ids, r).toSorted()).toEqual(row(seen("1.expert_ids"), r).toSorted());

    for (const id of new Set(flat(ids))) {
      const slots = Uint32Array.from(flat(ids).flatMap((chosen, slot) => (chosen === id ? [slot] : [])));
      const [gate, down, up] = [1, 2, 3].map((n) => {
        return mxfp4(...["packed", "scale"].map((part) => model[`layers.${moe}.experts.${id}.w${n}.weight_${part}`]));
      });
      await backend.run([
        { kind: "expert", x: seen("1.moe_latent_in"), slots, gate, up, down, activation, exact: true, out },
      ]);
    }
    expectClose(await apply("combine", { slots: out, weights }, 7, 96), seen("1.moe_latent_sum"));

    const project = (name: string, input = x) => linear(input, matrix(`${moe}.shared_experts.${name}_proj`));
    const hidden = await apply("glu", { gate: await project("gate"), up: await project("up"), activation }, 7, 128);
    const sum = await apply("add", { x: seen("1.moe_routed_out"), y: await project("down", hidden), scale: 1 }, 7, 128);
    expectClose(sum, seen("1.mlp_out"));
  });
});

const samplePath = externalData("k3/release/expert-sample.safetensors");

test.skipIf(!samplePath)("64 rows of a real expert", async () => {
  const sample = load(samplePath);
  expectClose(await linear(stored(sample.x), mxfp4(sample.weight_packed, sample.weight_scale)), stored(sample.y));
});

describe("by hand", () => {
  const padded = (...values: number[]) => Array.from({ length: 32 }, (_, i) => values[i] ?? 0);

  test("MXFP4 nibbles and scales", async () => {
    const packed = { shape: [1, 16], buffer: Uint8Array.from(padded(22, 185).slice(0, 16)).buffer };
    const basis = tensor([padded(1), padded(0, 1), padded(0, 0, 1), padded(0, 0, 0, 1)].flat(), 4);
    const out = await linear(basis, mxfp4(packed, Uint8Array.of(121)));
    expect(flat(out)).toEqual([0.0625, 0.0078125, -0.0078125, -0.0234375]);
  });

  test("int8 rounds ties to even, and multiplies back", async () => {
    const [values, scales] = [new Int8Array(64).fill(9), new Float32Array(2).fill(9)];
    const source = tensor([...padded(-254, 1, 3, 5, -1, -3, 5.2), ...padded()]);
    const out = { format: "int8", rows: 2, columns: 32, values: at(values.buffer), scales: at(scales.buffer) };
    await backend.run([{ kind: "quantize", weights: { format: "f32", rows: 2, columns: 32, values: source }, out }]);
    expect([...values]).toEqual([...padded(-127, 0, 2, 2, 0, -2, 3), ...padded()]);
    expect([...scales]).toEqual([2, 0]);
    expect(flat(await linear(tensor(padded(1, 1, 10)), out))).toEqual([-214, 0]);
  });

  test("softmax routing ranks with the bias, weighs without it, and breaks ties by id", async () => {
    const [ids, weights] = [empty(1, 3), empty(1, 3)];
    const [logits, bias] = [tensor([2, 5, 2, 1].map(Math.log)), tensor([0, 0, 0, 0.5])];
    await backend.run([
      { kind: "route", logits, bias, scoring: "softmax", renormalize: false, scale: 2, ids, weights },
    ]);
    expect(flat(ids)).toEqual([3, 1, 0]);
    expectClose(weights, [0.2, 1, 0.4]);
  });

  test("SwiGLU", async () => {
    const operands = { gate: tensor([Math.log(3)]), up: tensor([100]), activation: { gateCap: 0, upCap: 0 } };
    expectClose(await apply("glu", operands, 1, 1), [75 * Math.log(3)]);
  });

  test("the softplus decay", async () => {
    // a = exp(-2 softplus(0)) = 1/4, so S = 8 decays to 2, and moves half of the way to v = 10.
    const [large, zero] = [tensor([1000]), tensor([0])];
    const gates = {
      forget: tensor([1]),
      forgetBias: tensor([-1]),
      beta: zero,
      aLog: tensor([Math.LN2]),
      lowerBound: 0,
    };
    const operands = { q: large, k: large, v: tensor([10]), ...gates, state: tensor([8]), commitRows: 1 };
    expectClose(await apply("deltaRule", operands, 1, 1), [6]);
  });

  test("query heads share key-value heads in runs", async () => {
    const [keys, values] = [tensor([0, 0, Math.log(3), -Math.log(3)], 2), tensor([0, 100, 4, 200], 2)];
    const operands = { q: tensor([1, 0, 1, 0]), keys, values, heads: 4, kvHeads: 2, scale: 1 };
    expectClose(await apply("attend", operands, 1, 4), [3, 2, 125, 150]);
  });
});

test("an abort from a timer stops a long run", async () => {
  const [x, count] = [empty(64, 1024), empty(1, 1)];
  const step = [
    { kind: "sigmoidGate", x, gate: x, out: x },
    { kind: "add", x: count, y: tensor([1]), scale: 1, out: count },
  ];
  const running = backend.run(Array(5000).fill(step).flat(), { signal: AbortSignal.timeout(1) });
  await expect(running).rejects.toMatchObject({ name: "TimeoutError" });
  expect(flat(count)[0]).toBeLessThan(5000);
});

test("freed memory, foreign memory and a disposed backend are refused", async () => {
  const other = createReferenceBackend();
  const out = rowsOf(empty(2, 4), 1, 1);
  await expect(other.run([{ kind: "zero", out }])).rejects.toThrow("another backend's");
  out.memory.free();
  await expect(backend.run([{ kind: "zero", out }])).rejects.toThrow("freed memory");
  await other[Symbol.asyncDispose]();
  await expect(other.run([])).rejects.toThrow("disposed");
});
