// Memory, the order of operations, and failures.
import assert from "node:assert/strict";
import type { Memory, Tensor } from "../backend.ts";
import type { Op } from "../ops.ts";
import { badOps } from "./bad-ops.ts";
import { assertAgrees, type Cases, ELEMENTWISE, relative } from "./checks.ts";
import { assertSameBits, columnsOf, type Rig } from "./rig.ts";

function vector(memory: Memory): Tensor {
  return { memory, byteOffset: 0, rows: 1, columns: memory.byteLength / 4, stride: memory.byteLength / 4 };
}

async function assertUsable(rig: Rig): Promise<void> {
  const [x, y] = [rig.tensor(2, 32), rig.tensor(2, 32)];
  await assertAgrees(rig, { kind: "add", x, y, scale: 1, out: rig.output(2, 32) }, relative(ELEMENTWISE));
}

export const queueCases: Cases = {
  async "write, copy and read keep every bit"(rig) {
    for (const columns of [1, 37, 1056]) {
      const bits = new Uint32Array(5 * columns).map(() => rig.random() * 2 ** 32);
      // A signalling NaN, a NaN with a payload, -0, a subnormal and infinity.
      bits.set([0x7f800001, 0xffc12345, 0x80000000, 1, 0x7f800000]);
      const [x, out, into] = [rig.output(5, columns), rig.output(5, columns), new Float32Array(bits.length)];
      const write: Op = { kind: "write", values: new Float32Array(bits.buffer), out: x };
      await rig.run(write, { kind: "copy", x, out }, { kind: "read", x: out, into });
      assertSameBits(rig.got(out), bits, "write and copy");
      assertSameBits(into, bits, "read");
    }
  },

  async "write and read take views into larger arrays"(rig) {
    const host = Float32Array.from({ length: 20 }, (_, i) => i);
    const x = rig.output(2, 3);
    await rig.run(
      { kind: "write", values: host.subarray(1, 7), out: x },
      { kind: "read", x, into: host.subarray(11, 17) },
    );
    assert.deepEqual([...host], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1, 2, 3, 4, 5, 6, 17, 18, 19]);
  },

  async "zero and copy on columns of one tensor"(rig) {
    const whole = rig.tensor(9, 100);
    const copy: Op = { kind: "copy", x: columnsOf(whole, 3, 33), out: columnsOf(whole, 36, 33) };
    await rig.runBoth(copy, { kind: "zero", out: columnsOf(whole, 1, 17) });
    assertSameBits(rig.got(whole), rig.want(whole), "zero and copy");
  },

  async "new memory is zero, also after a free"({ backend }) {
    for (let turn = 0; turn < 3; turn++) {
      const x = vector(backend.allocate(4004));
      const [into, values] = [new Float32Array(1001).fill(1), new Float32Array(1001).fill(7)];
      await backend.run([
        { kind: "read", x, into },
        { kind: "write", values, out: x },
      ]);
      x.memory.free();
      assertSameBits(into, new Float32Array(1001), "new memory");
    }
  },

  async "wrapped memory is shared with the host"({ backend }) {
    for (const buffer of [new ArrayBuffer(16), new SharedArrayBuffer(16)]) {
      const x = vector(backend.wrap(buffer));
      const host = new Float32Array(buffer);
      host.set([1, 2, 3, 4]);
      await backend.run([{ kind: "add", x, y: x, scale: 2, out: x }]);
      x.memory.free();
      assert.deepEqual([...host], [3, 6, 9, 12]);
    }
  },

  async "calls run in order, and free waits for them"({ backend }) {
    // Large enough for an allocator to hand the pages back to the system.
    const count = 70_000;
    const sum = vector(backend.allocate(count * 4));
    const pending = [backend.run([])];
    for (const bit of [1, 0, 1, 1, 0, 0, 1, 0, 1, 1]) {
      const x = vector(backend.allocate(count * 4));
      pending.push(backend.run([{ kind: "write", values: new Float32Array(count).fill(bit), out: x }]));
      pending.push(backend.run([{ kind: "add", x, y: sum, scale: 2, out: sum }]));
      x.memory.free();
    }
    const into = new Float32Array(count);
    pending.push(backend.run([{ kind: "read", x: sum, into }]));
    sum.memory.free();
    await Promise.all(pending);
    assertSameBits(into, new Float32Array(count).fill(0b1011001011), "a number built bit by bit");
  },

  async "bad operands reject, and the backend stays usable"(rig) {
    for (const { op, message } of badOps(rig)) await assert.rejects(rig.backend.run([op]), message);
    await assertUsable(rig);
  },

  async "an aborted signal rejects, and other calls go on"(rig) {
    const { backend } = rig;
    const [x, scratch] = [vector(backend.allocate(4)), vector(backend.allocate(1 << 16))];
    const work = Array.from(
      { length: 50 },
      (): Op => ({ kind: "sigmoidGate", x: scratch, gate: scratch, out: scratch }),
    );
    const controller = new AbortController();
    const into = new Float32Array(1);
    const settled = Promise.allSettled([
      backend.run([{ kind: "write", values: Float32Array.of(5), out: x }]),
      backend.run(work, { signal: AbortSignal.abort() }),
      // Threads may finish this one before the abort below, so it may end either way. It must end.
      backend.run(work, { signal: controller.signal }),
      backend.run([{ kind: "read", x, into }], { signal: new AbortController().signal }),
    ]);
    controller.abort();
    const [before, aborted, , after] = (await settled).map(({ status }) => status);
    assert.deepEqual([before, aborted, after, into[0]], ["fulfilled", "rejected", "fulfilled", 5]);
    for (const { memory } of [x, scratch]) memory.free();
    await assertUsable(rig);
  },
};
