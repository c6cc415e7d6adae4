// The bytes of one state file. docs/internals/file-layouts.md has the format.
import type { FileHandle } from "node:fs/promises";
import { crc32c } from "@k3-engine/io-scheduler";
import type { Backend, Tensor } from "@k3-engine/kernels";
import { advance, rowsOf, tensorAt } from "../compute/views.ts";
import { laterVersion } from "../records.ts";
import type { Input } from "./prefix.ts";

const MAGIC = Buffer.from("k3state\n");
const VERSION = 2;
const FIRST_VERSION = 1;
/** The magic, the version, and the header's size and checksum. */
const PREAMBLE_BYTES = 20;
const KEY_BYTES = 32;
/** A position and a SHA-256. */
const DIGEST_BYTES = 36;
/** Room for four million tokens. */
const MAX_HEADER_BYTES = 2 ** 24;
/** All the host memory that a transfer takes, and the longest that a pass waits behind it. */
const PIECE_WORDS = 2 ** 20;

/** The file will never be of use. */
export class DamageError extends Error {}

/** A file's header, with what follows from its bytes. */
export interface Header extends Input {
  /** Names the model, the arithmetic and the precision. */
  readonly key: Buffer;
  readonly version: number;
  readonly checksum: number;
  /** With the preamble. */
  readonly byteLength: number;
}

export function fileBytes(header: Header, bodyBytes: number): number {
  return header.byteLength + bodyBytes + 4 * Math.ceil(bodyBytes / (4 * PIECE_WORDS));
}

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

export function encodeHeader(key: Buffer, input: Input): Buffer {
  const tokens = Uint32Array.from(input.tokens);
  const word = (value: number): Buffer => bytesOf(Uint32Array.of(value));
  const digests = input.digests
    .filter(({ start }) => start < tokens.length)
    .map(({ start, sha256 }) => Buffer.concat([word(start), Buffer.from(sha256, "hex")]));
  const header = Buffer.concat([key, word(digests.length), ...digests, bytesOf(tokens)]);
  if (header.length > MAX_HEADER_BYTES) throw new RangeError(`${tokens.length} tokens are too many for one file`);
  return Buffer.concat([MAGIC, word(VERSION), word(header.length), word(crc32c(header)), header]);
}

/** `bytes` start with a preamble that has been checked. */
export function decodeHeader(bytes: Buffer): Header {
  const [version, checksum] = [8, 16].map((offset) => bytes.readUInt32LE(offset));
  if (crc32c(bytes.subarray(PREAMBLE_BYTES)) !== checksum) throw new DamageError("its header fails its checksum");
  const keyEnd = PREAMBLE_BYTES + KEY_BYTES;
  const count = version === FIRST_VERSION ? 0 : bytes.readUInt32LE(keyEnd);
  const tokensAt = version === FIRST_VERSION ? keyEnd : keyEnd + 4 + count * DIGEST_BYTES;
  if (tokensAt >= bytes.length) throw new DamageError("its header has no room for tokens");
  const digests = Array.from({ length: count }, (_, i) => {
    const at = keyEnd + 4 + i * DIGEST_BYTES;
    return { start: bytes.readUInt32LE(at), sha256: bytes.toString("hex", at + 4, at + DIGEST_BYTES) };
  });
  const tokens = new Uint32Array(bytes.buffer, bytes.byteOffset + tokensAt, (bytes.length - tokensAt) / 4);
  return { key: bytes.subarray(PREAMBLE_BYTES, keyEnd), tokens, digests, version, checksum, byteLength: bytes.length };
}

export async function readHeader(file: FileHandle): Promise<Header> {
  const preamble = await fill(file, Buffer.alloc(PREAMBLE_BYTES), 0);
  if (!preamble.subarray(0, MAGIC.length).equals(MAGIC)) throw new DamageError("it is not a state file");
  const [version, size] = [8, 12].map((offset) => preamble.readUInt32LE(offset));
  // A later release may still want its file.
  if (version > VERSION) throw new Error(laterVersion(VERSION, version));
  if (version < FIRST_VERSION) throw new DamageError(`expected version ${VERSION}, found ${version}`);
  if (size <= KEY_BYTES || size > MAX_HEADER_BYTES || size % 4 !== 0) {
    throw new DamageError(`its header claims an impossible ${size} bytes`);
  }
  const header = await fill(file, Buffer.alloc(size), PREAMBLE_BYTES);
  return decodeHeader(Buffer.concat([preamble, header]));
}

/** Writes on from the header's end. */
export async function writeBody(file: FileHandle, header: Header, from: Tensor[], backend: Backend): Promise<void> {
  for (const { slices, stored, checksum } of piecesOf(from, header)) {
    await backend.run(slices.map(([x, into]) => ({ kind: "read", x, into })));
    stored.writeUInt32LE(checksum(), stored.length - 4);
    await file.writeFile(stored);
  }
}

export async function readBody(file: FileHandle, header: Header, into: Tensor[], backend: Backend): Promise<void> {
  let position = header.byteLength;
  for (const { slices, stored, checksum } of piecesOf(into, header)) {
    await fill(file, stored, position);
    if (stored.readUInt32LE(stored.length - 4) !== checksum()) {
      throw new DamageError(`the piece at byte ${position} fails its checksum`);
    }
    await backend.run(slices.map(([out, values]) => ({ kind: "write", values, out })));
    position += stored.length;
  }
  if (header.version > FIRST_VERSION) return;
  // The release that wrote version 1 could continue a prompt from zeros in place of its prefix, and save the result.
  const x = rowsOf(into[into.length - 1], 0, 1);
  const firstRow = new Float32Array(x.columns);
  await backend.run([{ kind: "read", x, into: firstRow }]);
  if (firstRow.every((value) => value === 0)) throw new DamageError("it has zeros in place of its first token's state");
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
  words[0] = header.checksum;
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
