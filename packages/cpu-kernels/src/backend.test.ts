import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { OPERATIONS } from "@k3-engine/kernels";
import { describe, expect, test } from "vitest";
import { externalData, repository } from "../../../tools/test-data.ts";
import { loadAddon } from "./addon.ts";
import { createCpuBackend, supportedInstructions } from "./index.ts";

const codeOf = (kind) => Object.keys(OPERATIONS).indexOf(kind);
const tensor = (memory, rows, columns, byteOffset = 0) => ({ memory, byteOffset, rows, columns, stride: columns });

async function read(backend, x) {
  const into = new Float32Array(x.rows * x.columns);
  await backend.run([{ kind: "read", x, into }]);
  return into;
}

/** Attention over 2^18 rows: one operation of many minutes, which turns `seen` from 1 to 0 as it goes. */
function endlessWork(backend) {
  const rows = 1 << 18;
  const seen = new Float32Array(new SharedArrayBuffer(rows * 128)).fill(1);
  const x = tensor(backend.allocate(rows * 128), rows, 32);
  const out = tensor(backend.wrap(seen.buffer), rows, 32);
  return { seen, op: { kind: "attend", q: x, keys: x, values: x, heads: 1, kvHeads: 1, scale: 1, out } };
}

test("names itself, and refuses bad options", async () => {
  await using backend = createCpuBackend({ threads: 3 });
  expect(backend.name).toBe(`cpu (${supportedInstructions()[0]}, 3 threads)`);
  for (const threads of [0, 1.5, 1e6]) expect(() => createCpuBackend({ threads })).toThrow(`found ${threads}.`);
  const instructions = process.arch === "x64" ? "neon" : "avx2";
  expect(() => createCpuBackend({ instructions })).toThrow(`portable), found ${instructions}.`);
  expect(() => backend.allocate(-1)).toThrow("found -1");
  expect(() => backend.allocate(2 ** 52)).toThrow(`Expected room for ${2 ** 52} bytes`);
});

test("an abort stops inside an operation, and nothing is written afterwards", async () => {
  await using backend = createCpuBackend({ threads: 2 });
  const { op, seen } = endlessWork(backend);
  const [first, second] = [new AbortController(), new AbortController()];
  const running = backend.run([op], first);
  const waiting = backend.run([op], second);
  const later = read(backend, tensor(backend.allocate(4), 1, 1));
  // Timers fire, so the event loop is free.
  while (!seen.includes(0)) await sleep(1);

  second.abort(new Error("second"));
  await expect(waiting).rejects.toThrow("second");
  first.abort(new Error("first"));
  await expect(running).rejects.toThrow("first");
  expect(seen.includes(1)).toBe(true);
  seen.fill(1);
  expect([...(await later)]).toEqual([0]);
  await sleep(20);
  expect(seen.includes(0)).toBe(false);
});

test("operands may lie past 2^32 bytes", async () => {
  await using backend = createCpuBackend();
  const far = 2 ** 32 + 8;
  // Untouched pages cost nothing.
  for (const memory of [backend.allocate(far + 4096), backend.wrap(new ArrayBuffer(far + 4096))]) {
    const x = tensor(memory, 1, 32, far);
    const out = tensor(memory, 1, 1, far + 128);
    await backend.run([
      { kind: "write", values: new Float32Array(32).fill(3), out: x },
      { kind: "linear", x, weights: { format: "f32", rows: 1, columns: 32, values: x }, exact: true, out },
    ]);
    expect([...(await read(backend, { ...tensor(memory, 2, 1, 136), stride: 2 ** 30 }))]).toEqual([0, 288]);
    memory.free();
  }
});

test("refuses freed, foreign and detached memory", async () => {
  await using backend = createCpuBackend();
  await using other = createCpuBackend();
  const zero = (memory) => backend.run([{ kind: "zero", out: tensor(memory, 1, 4) }]);
  const freed = backend.allocate(16);
  freed.free();
  freed.free();
  await expect(zero(freed)).rejects.toThrow("freed memory");
  await expect(zero(other.allocate(16))).rejects.toThrow("another backend's");
  const buffer = new ArrayBuffer(16);
  const detached = backend.wrap(buffer);
  structuredClone(buffer, { transfer: [buffer] });
  await expect(zero(detached)).rejects.toThrow("inside its memory");
});

test("native code checks bounds for itself", () => {
  const addon = loadAddon();
  const allocation = addon.allocate(256);
  const engine = new addon.Engine("portable", 1, () => {});
  const submit =
    (kind, ...words) =>
    () =>
      engine.submit(1, Float64Array.of(codeOf(kind), ...words), [allocation]);
  const zero = ({ rows = 2, stride = 32, byteOffset = 0 }) => submit("zero", rows, 32, stride, 0, byteOffset);
  zero({})();
  expect(zero({ byteOffset: 4 })).toThrow("inside its memory");
  expect(zero({ byteOffset: -4 })).toThrow("a whole number");
  expect(zero({ rows: 2 ** 32 + 1, stride: 2 ** 32 })).toThrow("a whole number");
  expect(zero({ stride: 31 })).toThrow("a stride that covers");
  expect(submit("zero", 2, 32, 32, 0)).toThrow("more words");
  // Three rows to commit, of two.
  expect(submit("convolve", 2, 4, 1, 3, 4, 0, 0, 2, 0, 0, 4, 0, 0, 4, 0, 0)).toThrow("a number in its range");
  engine.close();
});

test("disposal waits for queued work, and then refuses more", async () => {
  const backend = createCpuBackend();
  const x = tensor(backend.allocate(4), 1, 1);
  const done = [backend.run([{ kind: "write", values: Float32Array.of(7), out: x }]), read(backend, x)];
  await backend[Symbol.asyncDispose]();
  expect([...(await Promise.all(done))[1]]).toEqual([7]);
  x.memory.free();
  await expect(backend.run([])).rejects.toThrow("disposed");
  expect(() => backend.allocate(4)).toThrow("disposed");
});

describe("a process", () => {
  const run = async (script) => {
    const imports = `import { createCpuBackend } from "${new URL("index.ts", import.meta.url)}";`;
    const args = ["--import", "tsx", "--input-type=module", "--eval", imports + script];
    return (await promisify(execFile)(process.execPath, args, { cwd: repository, timeout: 60_000 })).stdout;
  };

  test("waits for queued work, and exits without disposal", async () => {
    const script = `
      createCpuBackend();
      const backend = createCpuBackend();
      const out = { memory: backend.allocate(1 << 26), byteOffset: 0, rows: 1, columns: 1 << 24, stride: 1 << 24 };
      backend.run([{ kind: "zero", out }]).then(() => console.log("done"));`;
    expect(await run(script)).toBe("done\n");
  });

  test("outlives a worker that is terminated while it computes", async () => {
    const worker = `(async () => {
      const { parentPort } = await import("node:worker_threads");
      const { createRequire } = await import("node:module");
      const addon = createRequire("${import.meta.url}")("../build/Release/cpu.node");
      const x = new Float32Array(1 << 24);
      const zero = [${codeOf("zero")}, 1, x.length, x.length, 0, 0];
      globalThis.kept = [x, new addon.Engine("portable", 2, () => {})];
      kept[1].keepAlive(true);
      for (let id = 1; id < 1e4; id++) kept[1].submit(id, Float64Array.from(zero), [x]);
      parentPort.postMessage("busy");
    })()`;
    const script = `
      import { Worker } from "node:worker_threads";
      const worker = new Worker(${JSON.stringify(worker)}, { eval: true, execArgv: [] });
      worker.on("message", () => worker.terminate().then(() => setTimeout(console.log, 50, "alive")));`;
    expect(await run(script)).toBe("alive\n");
  });
});

const sample = externalData("k3/release/expert-sample.safetensors");

test.skipIf(!sample).each(supportedInstructions())("%s multiplies the release's own bytes", async (instructions) => {
  await using backend = createCpuBackend({ instructions });
  const file = new Uint8Array(readFileSync(sample));
  const dataStart = 8 + new DataView(file.buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(file.subarray(8, dataStart)));
  const memory = backend.wrap(file.buffer);
  const at = (name) => ({ memory, byteOffset: dataStart + header[name].data_offsets[0] });
  const weights = { format: "mxfp4", rows: 64, columns: 3584, values: at("weight_packed"), scales: at("weight_scale") };
  const x = tensor(memory, 1, 3584, at("x").byteOffset);
  const want = new Float32Array(file.buffer, at("y").byteOffset, 64);
  const out = tensor(backend.allocate(256), 1, 64);
  for (const exact of [true, false]) {
    await backend.run([{ kind: "linear", x, weights, exact, out }]);
    const got = await read(backend, out);
    const error = Math.hypot(...got.map((value, i) => value - want[i])) / Math.hypot(...want);
    expect(error).toBeLessThan(exact ? 1e-6 : 1e-2);
  }
});
