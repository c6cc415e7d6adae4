import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Engine } from "../gpu/addon.ts";
import { Encoder } from "../gpu/encoder.ts";
import { PROBE_HEAD, probe, programOf } from "../gpu/probes.test-support.ts";
import { floatBits } from "../lowering/dispatch.ts";
import { canCheckAccesses, loadEmulatedAddon } from "./build.test-support.ts";

const BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);";
const reverse = (barrier) => `
  SHARED float tile[64];
  tile[tid] = x[tid];
  ${barrier}
  out[group.x * 64 + tid] = tile[63 - tid];`;

const bodies = {
  positions:
    "out[((group.z * 3 + group.y) * 2 + group.x) * 64 + tid] = group.z * 384 + group.y * 128 + group.x * 64 + tid;",
  sums: "out[tid] = simd_sum(x[tid]) * p.scales[1] + simd_max(x[tid]);",
  shuffles: `
    out[tid] = simd_shuffle(x[tid], (tid + 1) % 32);
    out[64 + tid] = simd_shuffle_xor(float2(0.0f, x[tid]), 5).y;
    out[128 + tid] = simd_broadcast(x[tid], 7);`,
  fusion: `
    const float a = 1.0f + x[1] / 8192.0f, b = 1.0f - x[1] / 8192.0f;
    out[0] = fma(a, b, -1.0f);
    out[1] = a * b - 1.0f;
    out[2] = float2(as_type<half2>(0x3c004000u) * half2(half(x[3])) + half2(2048.0f, 2048.0f)).y;`,
  reverses: reverse(BARRIER),
  misses_barrier: reverse(""),
  misses_second_barrier: `
    SHARED float tile[64];
    tile[tid] = 0.0f;
    ${BARRIER}
    tile[tid] = x[tid];
    out[group.x * 64 + tid] = tile[tid ^ 1];`,
  divergent_sum: "if (tid % 2) out[tid] = simd_sum(x[tid]);\nelse out[tid] = simd_sum(1.0f);",
  partial_sum: "if (tid < 40) out[tid] = simd_sum(x[tid]);",
  returns_early: `if (tid >= 32) return;\n${BARRIER}`,
  divergent_barrier: `if (tid < 32) ${BARRIER}\nelse ${BARRIER}`,
  no_such_lane: "out[tid] = simd_shuffle(x[tid], tid);",
  misaligned: "const float4 v = *(device const float4*)(x + p.count);\nout[tid] = v.x + v.w;",
  too_much_shared: "SHARED float a[4096];\nSHARED float b[4097];\na[tid] = b[tid];",
  reads_past_end: "out[tid] = x[tid + p.count];",
  writes_input: "((device float*)x)[tid] = 0.0f;",
};
const kernels = Object.entries(bodies).map(([name, body]) => probe(name, body));
const program = programOf({ "probes.metal": PROBE_HEAD + kernels.join("") });
const ramp = (length, value = (i) => i) => Array.from({ length }, (_, i) => value(i));

let engine: Engine;
let onEnd: (error: string) => void;
let batch = 0;
beforeAll(async () => {
  engine = new (await loadEmulatedAddon({ program, checkAccesses: true })).Engine();
  await engine.open({ code: new Uint8Array(), kernels: program.kernels }, 0, (error) => onEnd(error));
});
afterAll(() => engine?.close());

/** Runs a probe on x = 0, 1, … 63. */
async function run(kernel, outputs = 64, groups = [1]) {
  const out = new Float32Array(outputs);
  const encoder = new Encoder(program.kernels, {
    idOf: (memory) => memory.id,
    allocate: (byteLength) => ({ byteLength, id: engine.allocate(byteLength, false) }),
  });
  const error = await new Promise((resolve) => {
    onEnd = resolve;
    const record = () => {
      const result = { ...encoder.temporary(out.byteLength), written: true };
      const buffers = [encoder.upload(Float32Array.from(ramp(64))), result];
      encoder.dispatch({ kernel, args: [1, 0, floatBits(100)], buffers, groups });
      encoder.read(result, out);
    };
    const { words, views } = encoder.encode(record);
    engine.submit(++batch, words, views);
    engine.start(batch);
  });
  if (error) throw new Error(error);
  return [...out];
}

describe("the emulator runs", () => {
  test("each thread of each threadgroup", async () => {
    expect(await run("positions", 1536, [2, 3, 4])).toEqual(ramp(1536));
  });

  test("reductions within each SIMD-group", async () => {
    expect(await run("sums")).toEqual(ramp(64, (i) => (i < 32 ? 49600 + 31 : 152000 + 63)));
  });

  test("shuffles, in both orders of lanes", async () => {
    const expected = [(i) => (i & 32) + ((i + 1) % 32), (i) => i ^ 5, (i) => (i & 32) + 7].flatMap((f) => ramp(64, f));
    expect([await run("shuffles", 192), await run("shuffles", 192)]).toEqual([expected, expected]);
  });

  test("fused multiply-adds only where they are written, and halves as halves", async () => {
    expect(await run("fusion", 3)).toEqual([-(2 ** -26), 0, 2052]);
  });

  test("barriers", async () => {
    expect(await run("reverses", 128, [2])).toEqual(ramp(128, (i) => 63 - (i % 64)));
  });
});

describe("the emulator exposes", () => {
  test("a missing barrier, as NaNs", async () => {
    expect((await run("misses_barrier", 128, [2])).filter(Number.isNaN)).not.toEqual([]);
  });

  test("a race between lanes, as threadgroups that disagree", async () => {
    const out = await run("misses_second_barrier", 128, [2]);
    expect(out.slice(0, 64)).not.toEqual(out.slice(64));
  });

  test.each([
    ["divergent_sum", /Threads diverge: this one is at the SIMD call at probes.metal:\d+, and another .* SIMD call/],
    ["partial_sum", /Threads diverge: .*has returned/],
    ["returns_early", /SIMD-groups diverge: .*has returned/],
    ["divergent_barrier", /SIMD-groups diverge: this one is at the barrier .* another is at the barrier/],
    ["no_such_lane", /Expected a lane below 32/],
    ["misaligned", /aligned to 16 bytes at probes.metal:\d+, found one 4 past/],
    ["too_much_shared", /at most 32768 SHARED bytes, found 32772/],
  ])("%s, and runs on afterwards", async (kernel, message) => {
    await expect(run(kernel)).rejects.toThrow(message);
    expect(await run("reverses")).toEqual(ramp(64, (i) => 63 - i));
  });

  test.runIf(canCheckAccesses).each([
    ["reads_past_end", 64, /thread 63: A load of 4 bytes .* offset 256 of buffer\(1\)/],
    ["sums", 63, /thread 63: A store of 4 bytes .* offset 252 of buffer\(2\)/],
    ["writes_input", 64, /A store of 4 bytes .* of buffer\(1\)/],
  ])("%s leaving its bindings", async (kernel, outputs, message) => {
    await expect(run(kernel, outputs)).rejects.toThrow(message);
  });
});

test("a file that does not compile is named", async () => {
  const broken = programOf({ "broken.metal": PROBE_HEAD + probe("broken", "out[0] = expf(1.0f);") });
  await expect(loadEmulatedAddon({ program: broken })).rejects.toThrow(/broken.metal:7:.*expf/);
});
