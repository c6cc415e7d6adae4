// States of several pieces, which no fixture is large enough for, many states, and a drive without room.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { lstat, open, readdir, statfs } from "node:fs/promises";
import { join } from "node:path";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { StateFiles } from "./files.ts";
import { Sequence } from "./sequence.ts";
import { Cache, Recurrent, StateLayout } from "./state.ts";

vi.mock("node:fs/promises", { spy: true });

const PIECE_BYTES = 2 ** 22;
const tokens = Array.from({ length: 256 }, (_, i) => i);

async function setUp(columns) {
  const backend = createCpuBackend();
  onTestFinished(() => backend[Symbol.asyncDispose]());
  const layout = new StateLayout([new Recurrent(1024, 1280), new Cache(columns), new Cache(768)]);
  const options = { folder: scratchFolder(), maxBytes: 1e9, key: Buffer.alloc(32, 7), layout, backend, warn: vi.fn() };
  const sequence = new Sequence(backend, layout);
  sequence.extend(tokens);
  let count = 0;
  for (const out of sequence.contents()) {
    // Bit patterns of every kind, NaNs among them.
    const words = new Uint32Array(out.rows * out.columns).map(() => Math.imul(++count, 0x9e3779b1));
    await backend.run([{ kind: "write", values: new Float32Array(words.buffer), out }]);
  }
  async function bytesOf(state) {
    const reads = state.contents().map((x) => ({ kind: "read", x, into: new Float32Array(x.rows * x.columns) }));
    await backend.run(reads);
    return Buffer.concat(reads.map(({ into }) => Buffer.from(into.buffer)));
  }
  async function restore() {
    const into = new Sequence(backend, layout);
    const found = (await StateFiles.open(options)).find({ tokens: [...tokens, 1], digests: [] }, 0);
    return (await found?.load(into)) && (await bytesOf(into)).equals(await bytesOf(sequence));
  }
  return { ...options, sequence, restore, archive: await StateFiles.open(options) };
}

test.each([2304, 3000])("a state moves in pieces and comes back bit for bit (%i columns)", async (columns) => {
  const { archive, sequence, backend, restore } = await setUp(columns);
  const run = vi.spyOn(backend, "run");
  await archive.save(sequence);
  const sizes = run.mock.calls.map(([ops]) => ops.reduce((sum, { into }) => sum + into.byteLength, 0));
  expect(sizes).toEqual([PIECE_BYTES, PIECE_BYTES, ...(columns > 2304 ? [(columns - 2304) * 1024] : [])]);
  expect(await restore()).toBe(true);
});

test("whole pieces in the wrong order are found out", async () => {
  const { archive, sequence, folder, restore, warn } = await setUp(2304);
  await archive.save(sequence);
  const path = join(folder, readdirSync(folder)[0]);
  const [bytes, size] = [readFileSync(path), PIECE_BYTES + 4];
  const swapped = [bytes.subarray(0, -2 * size), bytes.subarray(-size), bytes.subarray(-2 * size, -size)];
  writeFileSync(path, Buffer.concat(swapped));
  expect(await restore()).toBe(false);
  expect(warn).toHaveBeenCalledOnce();
});

test("a state that would take over half of the drive's room is not written", async () => {
  const { archive, sequence, folder, warn } = await setUp(2304);
  vi.mocked(statfs).mockResolvedValueOnce({ bavail: 1000, bsize: 4096 });
  await archive.save(sequence);
  expect(warn.mock.calls).toEqual([[expect.stringContaining("half of the drive's room")]]);
  expect(readdirSync(folder)).toEqual([]);
});

test("a disk that fills in mid-write leaves no file, and a later save works", async () => {
  const { archive, sequence, folder, warn, restore } = await setUp(2304);
  const real = await vi.importActual("node:fs/promises");
  vi.mocked(open).mockImplementationOnce(async (...args) => {
    const file = await real.open(...args);
    const write = file.writeFile.bind(file);
    vi.spyOn(file, "writeFile").mockImplementationOnce(write).mockRejectedValue(new Error("ENOSPC"));
    return file;
  });
  await archive.save(sequence);
  expect(warn.mock.calls).toEqual([[expect.stringContaining("ENOSPC")]]);
  expect(readdirSync(folder)).toEqual([]);
  await archive.save(sequence);
  expect(await restore()).toBe(true);
});

async function smallStates(folder, maxBytes) {
  const backend = createCpuBackend();
  onTestFinished(() => backend[Symbol.asyncDispose]());
  const layout = new StateLayout([new Cache(4)]);
  const archive = await StateFiles.open({ folder, maxBytes, key: Buffer.alloc(32), layout, backend });
  return async (token) => {
    using sequence = new Sequence(backend, layout);
    sequence.extend([token]);
    await archive.save(sequence);
  };
}

test("a save does not look at the other files", async () => {
  const folder = scratchFolder();
  const save = await smallStates(folder, 1e9);
  for (const spy of [lstat, readdir]) vi.mocked(spy).mockClear();
  for (let token = 0; token < 300; token++) await save(token);
  expect(readdirSync(folder)).toHaveLength(300);
  expect(vi.mocked(readdir).mock.calls.length).toBeLessThanOrEqual(3);
  expect(vi.mocked(lstat).mock.calls.length).toBeLessThan(2 * 300);
});

test("two writers keep a folder within an eighth of its bound", async () => {
  const folder = scratchFolder();
  // A file takes 80 bytes.
  const savers = [await smallStates(folder, 3200), await smallStates(folder, 3200)];
  const counts = [];
  for (let token = 0; token < 100; token++) {
    await savers[token % 2](token);
    counts.push(readdirSync(folder).length);
  }
  expect(Math.max(...counts)).toBeLessThanOrEqual(45);
  expect(counts.at(-1)).toBeGreaterThanOrEqual(35);
});
