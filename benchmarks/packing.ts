// How well a safetensors file's BF16 matrices pack: packing.ts FILE
import { open } from "node:fs/promises";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { UNPACKABLE, weightBytes } from "@k3-engine/kernels";

await using file = await open(process.argv[2]);
await using backend = createCpuBackend({ threads: 1 });
const read = async (position: number, length: number): Promise<Buffer> =>
  (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
const start = 8 + (await read(0, 8)).readUInt32LE();
const header: Record<string, { dtype?: string; shape: number[]; data_offsets: number[] }> = JSON.parse(
  (await read(8, start - 8)).toString(),
);

let [weights, packedBytes, outliers, seconds] = [0, 0, 0, 0];
for (const [name, { dtype, shape, data_offsets: offsets }] of Object.entries(header)) {
  if (dtype !== "BF16" || shape.length < 2) continue;
  const [count, columns] = [(offsets[1] - offsets[0]) / 2, shape[shape.length - 1]];
  const rows = count / columns;
  const bytes = weightBytes("packedBf16", rows, columns);
  const lists = new Uint32Array(bytes.scales / 4);
  const buffers = [(await read(start + offsets[0], 2 * count)).buffer, new ArrayBuffer(bytes.values), lists.buffer];
  const [plain, values, scales] = buffers.map((buffer) => ({ memory: backend.wrap(buffer), byteOffset: 0 }));
  const startMs = performance.now();
  await backend.run([
    {
      kind: "pack",
      weights: { format: "bf16", rows, columns, values: plain },
      out: { format: "packedBf16", rows, columns, values, scales },
    },
  ]);
  seconds += (performance.now() - startMs) / 1000;
  for (const { memory } of [plain, values, scales]) memory.free();

  const counts = Array.from({ length: rows }, (_, row) => lists[(row * lists.length) / rows] >>> 16);
  const overflowing = counts.filter((listed) => listed === UNPACKABLE).length;
  if (overflowing > 0) console.log(`${name} stays plain: ${overflowing} of ${rows} rows have too many outliers.`);
  else outliers += counts.reduce((sum, listed) => sum + listed);
  weights += count;
  packedBytes += overflowing > 0 ? 2 * count : bytes.values + bytes.scales;
}
console.log(
  `${weights} weights take ${((50 * packedBytes) / weights).toFixed(2)}% of their plain size, with ` +
    `${((100 * outliers) / weights).toFixed(4)}% listed. One thread packs ${(2e-9 * (weights / seconds)).toFixed(1)} GB/s.`,
);
