// The bytes of one state file. docs/state.md has the format.
import type { FileHandle } from "node:fs/promises";
import { crc32c } from "@k3-engine/io-scheduler";
import type { Backend, Tensor } from "@k3-engine/kernels";
import { advance, tensorAt } from "../compute/views.ts";
import { laterVersion } from "../records.ts";

const MAGIC = Buffer.from("k3state\n");
const VERSION = 1;
/** The magic, the version, and the header's size and checksum. */
const PREAMBLE_BYTES = 20;
const KEY_BYTES = 32;
/** Room for four million tokens. */
const MAX_HEADER_BYTES = 2 ** 24;
/** All the host memory that a transfer takes, and the longest that a pass waits behind it. */
const PIECE_WORDS = 2 ** 20;

/** The file will never be of use. */
export class DamageError extends Error {}

export interface Header {
  /** Names the model, the arithmetic and the precision. */
  readonly key: Buffer;
  readonly tokens: Uint32Array;
}

export function fileBytes(tokenCount: number, bodyBytes: number): number {
  return bodyOffset(tokenCount) + bodyBytes + 4 * Math.ceil(bodyBytes / (4 * PIECE_WORDS));
}

function bodyOffset(tokenCount: number): number {
  return PREAMBLE_BYTES + KEY_BYTES + 4 * tokenCount;
}

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

function encodeHeader({ key, tokens }: Header): Buffer {
  const bytes = Buffer.concat([MAGIC, Buffer.alloc(PREAMBLE_BYTES - MAGIC.length), key, bytesOf(tokens)]);
  const header = bytes.subarray(PREAMBLE_BYTES);
  if (header.length > MAX_HEADER_BYTES) throw new RangeError(`${tokens.length} tokens are too many for one file`);
  bytes.writeUInt32LE(VERSION, 8);
  bytes.writeUInt32LE(header.length, 12);
  bytes.writeUInt32LE(crc32c(header), 16);
  return bytes;
}

export async function readHeader(file: FileHandle): Promise<Header> {
  const preamble = await fill(file, Buffer.alloc(PREAMBLE_BYTES), 0);
  if (!preamble.subarray(0, MAGIC.length).equals(MAGIC)) throw new DamageError("it is not a state file");
  const [version, size, checksum] = [8, 12, 16].map((offset) => preamble.readUInt32LE(offset));
  // A later release may still want its file.
  if (version > VERSION) throw new Error(laterVersion(VERSION, version));
  if (version < VERSION) throw new DamageError(`expected version ${VERSION}, found ${version}`);
  if (size <= KEY_BYTES || size > MAX_HEADER_BYTES || size % 4 !== 0) {
    throw new DamageError(`its header claims an impossible ${size} bytes`);
  }
  const words = new Uint32Array(size / 4);
  const header = await fill(file, bytesOf(words), PREAMBLE_BYTES);
  if (crc32c(header) !== checksum) throw new DamageError("its header fails its checksum");
  return { key: header.subarray(0, KEY_BYTES), tokens: words.subarray(KEY_BYTES / 4) };
}

export async function writeState(file: FileHandle, header: Header, from: Tensor[], backend: Backend): Promise<void> {
  await file.writeFile(encodeHeader(header));
  for (const { slices, stored, checksum } of piecesOf(from, header)) {
    await backend.run(slices.map(([x, into]) => ({ kind: "read", x, into })));
    stored.writeUInt32LE(checksum(), stored.length - 4);
    await file.writeFile(stored);
  }
}

export async function readBody(file: FileHandle, header: Header, into: Tensor[], backend: Backend): Promise<void> {
  let position = bodyOffset(header.tokens.length);
  for (const { slices, stored, checksum } of piecesOf(into, header)) {
    await fill(file, stored, position);
    if (stored.readUInt32LE(stored.length - 4) !== checksum()) {
      throw new DamageError(`the piece at byte ${position} fails its checksum`);
    }
    await backend.run(slices.map(([out, values]) => ({ kind: "write", values, out })));
    position += stored.length;
  }
}

interface Piece {
  /** Runs of the backend's memory, each with its place in `stored`. */
  readonly slices: [Tensor, Float32Array][];
  /** The values, then a word for their checksum. */
  readonly stored: Buffer;
  checksum(): number;
}

/**
 * Cuts the tensors, laid end to end, into pieces that share one buffer. Each checksum also covers the one before it,
 * so a piece from another place or another file fails.
 */
function* piecesOf(tensors: readonly Tensor[], header: Header): Generator<Piece> {
  let leftWords = tensors.reduce((sum, { rows, columns }) => sum + rows * columns, 0);
  const words = new Uint32Array(Math.min(leftWords, PIECE_WORDS) + 2);
  words[0] = encodeHeader(header).readUInt32LE(16);
  let slices: Piece["slices"] = [];
  let filled = 0;
  for (const tensor of tensors) {
    for (let done = 0; done < tensor.rows * tensor.columns; ) {
      const count = Math.min(tensor.rows * tensor.columns - done, PIECE_WORDS - filled);
      slices.push([
        tensorAt(advance(tensor, 4 * done), 1, count),
        new Float32Array(words.buffer, 4 + 4 * filled, count),
      ]);
      done += count;
      filled += count;
      leftWords -= count;
      if (filled < PIECE_WORDS && leftWords > 0) continue;
      const covered = bytesOf(words.subarray(0, filled + 1));
      yield { slices, stored: bytesOf(words.subarray(1, filled + 2)), checksum: () => crc32c(covered) };
      words[0] = words[filled + 1];
      [slices, filled] = [[], 0];
    }
  }
}

async function fill(file: FileHandle, into: Buffer, position: number): Promise<Buffer> {
  for (let done = 0; done < into.length; ) {
    const { bytesRead } = await file.read(into, done, into.length - done, position + done);
    if (bytesRead === 0) throw new DamageError("it is cut short");
    done += bytesRead;
  }
  return into;
}
