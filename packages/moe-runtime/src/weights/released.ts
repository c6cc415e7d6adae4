// How a part of the trunk gets from the checkpoint into memory: copied, widened or quantised on the way.

import { type Address, type Tensor, type Weights, weightBytes } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { advance, tensorAt } from "../compute/views.ts";
import { decodeFloats } from "./floats.ts";
import { floatFormat, type Part } from "./part.ts";
import type { Piece } from "./pieces.ts";
import { Matrix } from "./spec.ts";
import type { Store } from "./store.ts";

export interface Plumbing {
  readonly store: Store;
  readonly host: HostMemory;
  readonly queue: Queue;
}

export function releasedPieces(part: Part, at: Address, plumbing: Plumbing): Piece[] {
  return part.specs.flatMap((spec) =>
    spec instanceof Matrix
      ? matrixPieces(spec.name, part.matrix(spec, at), plumbing)
      : vectorPiece(spec.name, part.vector(spec, at), plumbing),
  );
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

function matrixPieces(name: string, out: Weights, { store, host, queue }: Plumbing): Piece[] {
  const { columns, format } = out;
  const stored = floatFormat(store.tensor(name).dtype);
  const rowBytes = weightBytes(stored, 1, columns).values;

  return store.piecesOf(name).map((range): Piece => {
    const [first, rows] = [range.offset / rowBytes, range.byteLength / rowBytes];
    const before = weightBytes(format, first, columns);
    const values = advance(out.values, before.values);
    return {
      read: (signal) => store.readTensor(name, range, { signal }),
      place(bytes) {
        using _staging = queue.scratch.scope();
        // The bytes are used where they lie, unless the file left them unaligned.
        const x =
          bytes.byteOffset % 4 === 0
            ? tensorAt(host.address(bytes), rows, rowBytes / 4)
            : queue.write(new Float32Array(new Uint8Array(bytes).buffer), rowBytes / 4);
        if (!out.scales) return queue.record({ kind: "copy", x, out: tensorAt(values, rows, x.columns) });
        const weights = { format: stored, rows, columns, values: x };
        queue.record({
          kind: "quantize",
          weights,
          out: { format, rows, columns, values, scales: advance(out.scales, before.scales) },
        });
      },
    };
  });
}
