// One safetensors file: a little-endian u64 length, a JSON header of that length, then the tensors' bytes.
// The checks are written out because a schema library is too slow for half a million entries.
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { isRecord, parseJson, readBytes, rejectLfsPointer, withFile } from "./files.ts";
import type { TensorInfo } from "./tensor.ts";

const LENGTH_BYTES = 8;
/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

export const DTYPE_BITS: ReadonlyMap<string, number> = new Map(
  Object.entries({
    4: ["F4"],
    6: ["F6_E2M3", "F6_E3M2"],
    8: ["BOOL", "U8", "I8", "F8_E4M3", "F8_E5M2", "F8_E8M0"],
    16: ["U16", "I16", "F16", "BF16"],
    32: ["U32", "I32", "F32"],
    64: ["U64", "I64", "F64", "C64"],
  }).flatMap(([bits, dtypes]) => dtypes.map((dtype) => [dtype, Number(bits)] as const)),
);

/** The tensors of a file in the order of their offsets, checked against its size. Undefined if there is no file. */
export function readShardHeader(path: string): Promise<TensorInfo[] | undefined> {
  return withFile(path, async (file, size) => {
    const dataOffset = findData(path, await readBytes(file, 0, 1024), size);
    const text = (await readBytes(file, LENGTH_BYTES, dataOffset - LENGTH_BYTES)).toString();
    const header = parseJson(text, `the header of ${path}`);
    if (!isRecord(header)) throw damaged(path, `Expected its header to be an object, found ${quote(header)}`);

    const tensors = Object.keys(header)
      .filter((name) => name !== "__metadata__")
      .map((name) => parseEntry(path, name, header[name], dataOffset))
      .sort((a, b) => a.offset - b.offset || a.byteLength - b.byteLength);
    checkLayout(path, tensors, dataOffset, size);
    return tensors;
  });
}

function findData(path: string, start: Buffer, size: number): number {
  rejectLfsPointer(path, start.toString());
  if (start.length < LENGTH_BYTES) throw cutShort(path, `at least ${LENGTH_BYTES}`, size);
  const headerBytes = start.readBigUInt64LE();
  if (headerBytes < 2 || headerBytes > MAX_HEADER_BYTES) {
    throw new CheckpointError(
      `${path} is not a safetensors file. Expected a header length from 2 to ${MAX_HEADER_BYTES} bytes, ` +
        `found ${headerBytes}. Download it again.`,
    );
  }
  const dataOffset = LENGTH_BYTES + Number(headerBytes);
  if (dataOffset > size) throw cutShort(path, `at least ${dataOffset}`, size);
  return dataOffset;
}

function parseEntry(path: string, name: string, entry: unknown, dataOffset: number): TensorInfo {
  const { dtype, shape, data_offsets: span } = isRecord(entry) ? entry : ({} as Record<string, unknown>);
  if (typeof dtype !== "string" || !areSizes(shape) || !areSizes(span) || span.length !== 2 || span[0] > span[1]) {
    throw damaged(path, `Expected a dtype, a shape and two data_offsets for ${quote(name)}, found ${quote(entry)}`);
  }
  const byteLength = span[1] - span[0];
  // A type newer than this table is no error in a tensor that nobody needs.
  const bits = DTYPE_BITS.get(dtype);
  const expectedBytes = bits === undefined ? byteLength : shape.reduce((product, size) => product * size, bits) / 8;
  if (byteLength !== expectedBytes) {
    const tensor = `${quote(name)} (${dtype} ${quote(shape)})`;
    throw damaged(path, `Expected ${expectedBytes} bytes for ${tensor}, found ${byteLength}`);
  }
  return { name, dtype, shape, path, offset: dataOffset + span[0], byteLength };
}

function areSizes(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((size) => Number.isSafeInteger(size) && size >= 0);
}

function checkLayout(path: string, tensors: readonly TensorInfo[], dataOffset: number, size: number): void {
  let end = dataOffset;
  for (const [index, { name, offset, byteLength }] of tensors.entries()) {
    if (offset < end) {
      const previous = quote(tensors[index - 1].name);
      throw damaged(path, `${quote(name)} starts at byte ${offset} and overlaps ${previous}, which ends at ${end}`);
    }
    end = offset + byteLength;
  }
  if (size < end) throw cutShort(path, `${end}`, size);
  // A download that resumed at the wrong place is too long, and wrong from that place on.
  if (size > end) throw damaged(path, `Expected ${end} bytes, found ${size}`);
}

function cutShort(path: string, expectedBytes: string, size: number): CheckpointError {
  return new CheckpointError(
    `${path} is cut short. Expected ${expectedBytes} bytes, found ${size}. Finish its download, or download it again.`,
  );
}

function damaged(path: string, finding: string): CheckpointError {
  return new CheckpointError(`${path} is damaged. ${finding}. Download it again.`);
}
