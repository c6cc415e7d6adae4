import type { Address, Weights } from "@k3-engine/kernels";
import type { Run } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { aligned } from "../compute/scratch.ts";
import { tensorAt } from "../compute/views.ts";
import type { ExpertWeights } from "../pass/barrier.ts";
import type { Slot } from "./gpu-slots.ts";

/** Copies an expert's runs to a slot, whole or piece by piece. Later operations on the queue can use it at once. */
export class Upload {
  /** `shift` is what an offset gains on its way. It is whole words, which copies move. */
  readonly #runs = new Map<number, Run & { readonly start: number; readonly shift: number }>();
  #end = 0;

  constructor(
    readonly slot: Slot,
    private readonly queue: Queue,
  ) {}

  /** Records the copy of a piece of the expert's run number `index`. A run that is read again keeps its place. */
  add(index: number, run: Run, piece: Run = run): void {
    const start = this.#runs.get(index)?.start ?? this.#end;
    this.#end = Math.max(this.#end, start + aligned(run.byteLength + 8));
    const shift = start - wordStart(run.byteOffset);
    this.#runs.set(index, { memory: run.memory, byteOffset: run.byteOffset, byteLength: run.byteLength, start, shift });

    // A word that two pieces share is right once the later one has been copied.
    const first = wordStart(piece.byteOffset);
    const words = Math.ceil((piece.byteOffset + piece.byteLength - first) / 4);
    const x = tensorAt({ memory: run.memory, byteOffset: first }, 1, words);
    const out = tensorAt({ memory: this.slot.memory, byteOffset: first + shift }, 1, words);
    this.queue.record({ kind: "copy", x, out });
  }

  /** The same matrices in the slot. */
  locate(inRuns: ExpertWeights): ExpertWeights {
    const moved: Record<string, Weights> = {};
    for (const [role, { format, rows, columns, values, scales }] of Object.entries(inRuns)) {
      moved[role] = { format, rows, columns, values: this.#move(values), scales: scales && this.#move(scales) };
    }
    return moved as ExpertWeights;
  }

  #move({ memory, byteOffset }: Address): Address {
    for (const run of this.#runs.values()) {
      if (run.memory === memory && run.byteOffset <= byteOffset && byteOffset < run.byteOffset + run.byteLength) {
        return { memory: this.slot.memory, byteOffset: byteOffset + run.shift };
      }
    }
    throw new RangeError("Expected an expert's matrices in the bytes that were uploaded, found one outside them.");
  }
}

function wordStart(byteOffset: number): number {
  return byteOffset - (byteOffset % 4);
}
