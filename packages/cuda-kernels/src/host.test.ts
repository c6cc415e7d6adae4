import { createRequire } from "node:module";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { expectBadArgumentsRefused } from "../../gpu-kernels/src/gpu/addon.test-support.ts";
import { createCudaBackend } from "./index.ts";
import { COMPUTE, loadStandIn, onStandIn, UPLOAD } from "./stand-in.test-support.ts";

const [KiB, MiB] = [2 ** 10, 2 ** 20];
const ORDERS = [{ eagerStream: COMPUTE }, { eagerStream: UPLOAD }, { seed: 1 }, { seed: 2 }];

const vector = (memory, at = 0, columns = memory.byteLength / 4 - at) => ({
  memory,
  byteOffset: at * 4,
  rows: 1,
  columns,
  stride: columns,
});
const add = (x, y, out, scale = 1) => ({ kind: "add", x, y, scale, out });
const wholePages = (byteLength) => new WebAssembly.Memory({ initial: byteLength / (64 * KiB) }).buffer;
const bytesOf = (floats) => Buffer.from(floats.buffer, floats.byteOffset, floats.byteLength);
const expectSame = (found, expected) => expect(bytesOf(found).equals(bytesOf(expected)), "the same bits").toBe(true);

async function read(backend, x) {
  const into = new Float32Array(x.columns);
  await backend.run([{ kind: "read", x, into }]);
  return into;
}

/** Sums 32 slices of a pinned buffer in one batch. Under a limit of 128 KiB they go round the ring eight times. */
async function sumSlices(backend) {
  const host = new Float32Array(wholePages(128 * KiB));
  for (let i = 0; i < host.length; i++) host[i] = i;
  const [slices, sum] = [backend.wrap(host.buffer), vector(backend.allocate(4 * KiB))];
  await backend.run(Array.from({ length: 32 }, (_, i) => add(sum, vector(slices, i * KiB, KiB), sum)));
  expectSame(
    await read(backend, sum),
    Float32Array.from({ length: KiB }, (_, i) => 32 * i + 496 * KiB),
  );
}

/** Queues seeded batches over card, pinned and pageable memory, seldom waiting, and compares all with plain arrays. */
async function runRandomBatches(backend, seed) {
  const count = 16 * KiB;
  const memories = [
    backend.allocate(count * 4),
    backend.wrap(wholePages(count * 4)),
    backend.wrap(new ArrayBuffer(count * 2)),
    backend.card.allocateOnHost(count * 4),
    backend.allocate(count * 4),
  ];
  const models = memories.map(({ byteLength }) => new Float32Array(byteLength / 4));
  const place = fc.record({ index: fc.nat(4), slot: fc.nat(1), skip: fc.constantFrom(0, 0, 1, 64) });
  const step = fc.record({
    kind: fc.constantFrom("add", "add", "add", "copy", "copy", "write", "read"),
    // The longest does not fit in the ring.
    columns: fc.constantFrom(5, 700, 1024, 1500, 4000),
    places: fc.tuple(place, place, place),
    endsBatch: fc.nat(9).map((value) => value === 0),
    waits: fc.boolean(),
  });
  const [pending, reads] = [[], []];
  let ops = memories.map((memory, index) => {
    const values = models[index].map((_, i) => (i * (index + 3)) % 101);
    models[index].set(values);
    return { kind: "write", values, out: vector(memory) };
  });
  for (const [turn, { kind, columns, places, endsBatch, waits }] of fc.sample(step, { seed, numRuns: 400 }).entries()) {
    const [x, y, out] = places.map(({ index, slot }) => {
      // Operands of one operation are equal or apart.
      const at = slot * 4096 + places[0].skip;
      return { tensor: vector(memories[index], at, columns), model: models[index].subarray(at, at + columns) };
    });
    if (kind === "add") {
      ops.push(add(x.tensor, y.tensor, out.tensor, -1));
      out.model.set(x.model.map((value, i) => value - y.model[i]));
    } else if (kind === "copy") {
      if (places[0].index === places[2].index) continue;
      ops.push({ kind, x: x.tensor, out: out.tensor });
      out.model.set(x.model);
    } else if (kind === "write") {
      out.model.set(out.model.map((_, i) => turn + i));
      ops.push({ kind, values: out.model.slice(), out: out.tensor });
    } else {
      reads.push([new Float32Array(columns), x.model.slice()]);
      ops.push({ kind, x: x.tensor, into: reads.at(-1)[0] });
    }
    if (endsBatch) {
      pending.push(backend.run(ops));
      ops = [];
      if (waits) await pending.at(-2);
    }
  }
  await Promise.all([...pending, backend.run(ops)]);
  for (const [found, expected] of reads) expectSame(found, expected);
  for (const [index, memory] of memories.entries()) expectSame(await read(backend, vector(memory)), models[index]);
}

describe.runIf(process.platform === "linux")("on a stand-in for the driver", () => {
  const sample =
    /keep every bit|larger arrays|new memory|wrapped|in order|reject|^quantize|^convolve|^route|far scales/;
  test.each(conformanceCases.filter(({ name }) => sample.test(name)))("$name", async ({ run }) => {
    await onStandIn({ seed: 3 }, run);
  });

  test.each(ORDERS)("random batches give the answers of running in order: %j", async (order) => {
    for (const seed of [1, 2, 3]) {
      await onStandIn({ ...order, memoryLimitBytes: 256 * KiB }, (backend) => runRandomBatches(backend, seed));
    }
  });

  test.each(ORDERS)("uploads go round the ring: %j", async (order) => {
    const usage = await onStandIn({ ...order, memoryLimitBytes: 128 * KiB }, sumSlices);
    expect(usage).toMatchObject({ uploadedBytes: 128 * KiB, registrations: 1 });
  });

  test.each([
    ["kernels do not wait for uploads", COMPUTE],
    ["uploads do not wait for room in the ring", UPLOAD],
  ])("a planted fault is caught: %s", async (_, stream) => {
    const settings = { eagerStream: stream, deafStream: stream, memoryLimitBytes: 128 * KiB };
    await expect(onStandIn(settings, sumSlices)).rejects.toThrow(/the same bits/);
    (await loadStandIn()).inspect();
  });

  test.each(ORDERS)("a copy from the host takes no kernel, unless its target may be in use: %j", async (order) => {
    await onStandIn(order, async (backend, standIn) => {
      const host = new Float32Array(wholePages(64 * KiB)).fill(1, 0, KiB).fill(10, KiB);
      const [source, slot, sum] = [backend.wrap(host.buffer), backend.allocate(4 * KiB), backend.allocate(4 * KiB)];
      const copyFrom = (at) => ({ kind: "copy", x: vector(source, at, KiB), out: vector(slot) });
      const addSlot = add(vector(sum), vector(slot), vector(sum));
      // The slot is first being cleared, then used by an earlier batch, and then by the same one.
      const batches = [[copyFrom(0)], [addSlot], [copyFrom(KiB)], [addSlot, copyFrom(0), addSlot]];
      await Promise.all(batches.map((ops) => backend.run(ops)));
      await backend.run([copyFrom(KiB), addSlot, copyFrom(0)]);
      expectSame(await read(backend, vector(sum)), new Float32Array(KiB).fill(22));

      standIn.configure({ ...order, failing: "cuLaunchKernelEx", failure: 719 });
      const expected = host.slice(KiB - 1, 2 * KiB - 1);
      await backend.run([copyFrom(KiB - 1)]);
      host.fill(0);
      expectSame(await read(backend, vector(slot)), expected);
    });
  });

  test("memory that cannot be pinned still works", async () => {
    const usage = await onStandIn({ failing: "cuMemHostRegister_v2", failure: 2 }, sumSlices);
    expect(usage.registrations).toBe(0);
  });

  test("a range is uploaded once in a batch, and again in the next", async () => {
    const usage = await onStandIn({}, async (backend) => {
      const host = new Float32Array(wholePages(64 * KiB));
      const [memory, sum] = [backend.wrap(host.buffer), backend.allocate(4 * KiB)];
      const addFrom = (at, columns) =>
        add(vector(sum, 0, columns), vector(memory, at, columns), vector(sum, 0, columns));
      for (const value of [1, 10]) {
        host.fill(value);
        await backend.run([addFrom(0, KiB), addFrom(0, KiB), addFrom(3, 100)]);
      }
      expect([...(await read(backend, vector(sum, 99, 2)))]).toEqual([33, 22]);
    });
    expect(usage.uploadedBytes).toBe(2 * 4 * KiB);
  });

  test.each(ORDERS.slice(0, 2))("copies larger than the bounce buffer keep every bit: %j", async (order) => {
    await onStandIn(order, async (backend) => {
      const values = new Float32Array(10 * MiB + 1);
      for (let i = 0; i < values.length; i++) values[i] = i;
      const [x, y] = [0, 1].map(() => vector(backend.allocate(values.byteLength)));
      const [between, into] = [0, 1].map(() => new Float32Array(values.length));
      await backend.run([
        { kind: "write", values, out: x },
        { kind: "read", x, into: between },
        { kind: "write", values: between, out: y },
        { kind: "read", x: y, into },
      ]);
      expectSame(into, values);
    });
  });

  test("all of freeBytes can be had within the limit, also in other sizes after a free", async () => {
    const usage = await onStandIn({ memoryLimitBytes: 64 * MiB }, async (backend) => {
      for (const slotBytes of [2 * MiB + 300, 70_000, 17_547_264]) {
        const slots = [];
        while (backend.card.freeBytes >= slotBytes) slots.push(backend.allocate(slotBytes));
        expect(slots.length).toBeGreaterThanOrEqual(Math.floor((55 * MiB) / slotBytes));
        expect(() => backend.allocate(slotBytes + MiB)).toThrow(/out of memory.*smaller cache/);
        for (const slot of slots) slot.free();
      }
    });
    expect(usage.peakBytes).toBeLessThanOrEqual(64 * MiB);
  });

  test("a failed call names CUDA's error, and later batches run", async () => {
    await onStandIn({ memoryLimitBytes: 128 * KiB }, async (backend, standIn) => {
      standIn.configure({ failing: "cuLaunchKernelEx", failure: 719 });
      await expect(sumSlices(backend)).rejects.toThrow(/could not launch \w+: CUDA_ERROR_LAUNCH_FAILED/);
      standIn.configure({});
      await sumSlices(backend);
    });
  });

  test("a full GPU is named, and leaves nothing behind", async () => {
    const opening = onStandIn({ failing: "cuMemAlloc_v2", failure: 2 }, sumSlices);
    await expect(opening).rejects.toThrow(/CUDA_ERROR_OUT_OF_MEMORY. Close other programs/);
    expect((await loadStandIn()).inspect()).toMatchObject({ problems: [], resources: 0 });
  });

  test("the raw addon refuses bad arguments, and leaves nothing behind", async () => {
    const standIn = await loadStandIn();
    standIn.configure({});
    await expectBadArgumentsRefused(createRequire(import.meta.url)("../build/Release/cuda.node"));
    expect(standIn.inspect()).toMatchObject({ problems: [], resources: 0 });
  });

  test("a driver without a GPU is named", async () => {
    (await loadStandIn()).configure({ failing: "cuInit", failure: 100 });
    await expect(createCudaBackend()).rejects.toThrow(/needs an NVIDIA GPU.*nvidia-smi/);
  });
});
