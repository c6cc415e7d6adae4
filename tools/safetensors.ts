// Changes a safetensors file, for tests.
import { readFileSync, writeFileSync } from "node:fs";

export interface StoredTensor {
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly bytes: Uint8Array;
}

/** `edit` may add, delete and change tensors. If it changes nothing but bytes, the header stays as it was. */
export function editTensors(path: string, edit: (tensors: Map<string, StoredTensor>) => void): void {
  const file = readFileSync(path);
  const start = 8 + file.readUInt32LE(0);
  const { __metadata__, ...header } = JSON.parse(file.toString("utf8", 8, start));
  const tensors = new Map<string, StoredTensor>();
  for (const name of Object.keys(header)) {
    const { dtype, shape, data_offsets: offsets } = header[name];
    tensors.set(name, { dtype, shape, bytes: file.subarray(start + offsets[0], start + offsets[1]) });
  }
  const before = new Map(tensors);
  edit(tensors);
  const isAlike = tensors.size === before.size && [...tensors].every(([name, tensor]) => before.get(name) === tensor);
  writeFileSync(
    path,
    isAlike ? file : Buffer.concat([headerOf(tensors), ...[...tensors.values()].map(({ bytes }) => bytes)]),
  );
}

/** Of a file in which these tensors follow in order. */
export function headerOf(tensors: ReadonlyMap<string, StoredTensor>): Buffer {
  let end = 0;
  const entries = [...tensors].map(([name, { dtype, shape, bytes }]) => {
    end += bytes.length;
    return [name, { dtype, shape, data_offsets: [end - bytes.length, end] }];
  });
  const json = JSON.stringify(Object.fromEntries(entries));
  const header = Buffer.from(json.padEnd(Math.ceil(json.length / 8) * 8));
  const length = BigUint64Array.of(BigInt(header.length));
  return Buffer.concat([new Uint8Array(length.buffer), header]);
}
