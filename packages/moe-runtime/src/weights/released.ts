// How a part of the trunk gets from the checkpoint into memory: copied, widened, quantised or packed on the way.

import { type Address, type Tensor, UNPACKABLE, type Weights, weightBytes, weightRows } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { advance, tensorAt } from "../compute/views.ts";
import type { Part } from "./part.ts";
import type { Piece } from "./pieces.ts";
import { Matrix } from "./spec.ts";
import { decodeFloats, storedFormat } from "./storage.ts";
import type { Store } from "./store.ts";

export interface Plumbing {
  readonly store: Store;
  readonly host: HostMemory;
  readonly queue: Queue;
}

export function releasedPieces(part: Part, at: Address, plumbing: Plumbing): Piece[] {
  return part.specs.flatMap((spec) => {
    if (!(spec instanceof Matrix)) return vectorPiece(spec.name, part.vector(spec, at), plumbing);
    const [out, [, scales]] = [part.matrix(spec, at), spec.needs];
    const pieces = valuePieces(spec, out, plumbing);
    return scales ? [...pieces, scalesPiece(scales.name, out.scales as Address, plumbing)] : pieces;
  });
}

/** The names of the matrices that were just packed, and have a row that did not fit. */
export async function findUnpackable(part: Part, at: Address, queue: Queue): Promise<string[]> {
  const lists = part.matricesIn("packedBf16").map((spec) => {
    const { format, rows, columns, scales } = part.matrix(spec, at);
    const x = { ...tensorAt(scales as Address, rows, 1), stride: weightBytes(format, 1, columns).scales / 4 };
    const firstWords = new Uint32Array(rows);
    queue.record({ kind: "read", x, into: new Float32Array(firstWords.buffer) });
    return { name: spec.name, firstWords };
  });
  if (lists.length > 0) await queue.finish();
  return lists
    .filter(({ firstWords }) => firstWords.some((word) => word >>> 16 === UNPACKABLE))
    .map(({ name }) => name);
}

function vectorPiece(name: string, out: Tensor, { store, queue }: Plumbing): Piece {
  return {
    read: (signal) => store.readTensor(name, undefined, { signal }),
    place(bytes) {
      const values = new Float32Array(out.rows * out.columns);
      decodeFloats(bytes, store.tensor(name).dtype, values);
      queue.record({ kind: "write", values, out });
    },
  };
}

function scalesPiece(name: string, at: Address, { store, queue }: Plumbing): Piece {
  return {
    read: (signal) => store.readTensor(name, undefined, { signal }),
    place(bytes) {
      const values = wordsOf(bytes);
      queue.record({ kind: "write", values, out: tensorAt(at, 1, values.length) });
    },
  };
}

function valuePieces({ name, storage, columns }: Matrix, out: Weights, { store, host, queue }: Plumbing): Piece[] {
  const format = storedFormat(storage, store.tensor(name).dtype);
  const rowBytes = weightBytes(format, 1, columns).values;

  return store.piecesOf(name).map((range): Piece => {
    const rows = range.byteLength / rowBytes;
    return {
      read: (signal) => store.readTensor(name, range, { signal }),
      place(bytes) {
        using _staging = queue.scratch.scope();
        // The bytes are used where they lie, unless the file left them unaligned.
        const x =
          bytes.byteOffset % 4 === 0
            ? tensorAt(host.address(bytes), rows, rowBytes / 4)
            : queue.write(wordsOf(bytes), rowBytes / 4);
        if (format === out.format) {
          queue.record({ kind: "copy", x, out: tensorAt(advance(out.values, range.offset), rows, x.columns) });
        } else {
          const weights = { format, rows, columns, values: x };
          const kind = out.format === "int8" ? "quantize" : "pack";
          queue.record({ kind, weights, out: weightRows(out, range.offset / rowBytes, rows) });
        }
      },
    };
  });
}

/** A copy, padded to the whole words that a backend moves. */
function wordsOf(bytes: Uint8Array): Float32Array {
  const words = new Float32Array(Math.ceil(bytes.length / 4));
  new Uint8Array(words.buffer).set(bytes);
  return words;
}
