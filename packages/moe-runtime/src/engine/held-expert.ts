import type { Cached, ExpertLease } from "@k3-engine/expert-store";
import type { Address, Memory, Weights } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import type { Queue } from "../compute/queue.ts";
import { aligned } from "../compute/scratch.ts";
import { tensorAt } from "../compute/views.ts";
import type { ExpertWeights } from "../pass/barrier.ts";
import type { HostExpert } from "../weights/model-weights.ts";

/** Room for one expert in a GPU's own memory. */
export interface Slot {
  readonly memory: Memory;
  release(): void;
}

type Run = Address & { readonly byteLength: number };

/** Where each run of an expert's bytes lies. */
interface Place {
  readonly runs: readonly Address[];
  release(): void;
}

/** An expert in read buffers or in a slot. The backend works in order, so it can be used as soon as a move is recorded. */
export class HeldExpert implements Cached {
  isCopy = false;
  weights: ExpertWeights;
  #place: Place;
  readonly #runBytes: number[];
  readonly #weightsAt: (place: Place) => ExpertWeights;

  constructor(
    { parts, release }: ExpertLease,
    matrices: HostExpert,
    host: HostMemory,
    readonly byteLength: number,
  ) {
    const runs = runsOf(parts, host);
    this.#runBytes = runs.map(({ byteLength }) => byteLength);
    this.#weightsAt = locate(matrices, runs, host);
    this.#place = { runs, release };
    this.weights = this.#weightsAt(this.#place);
  }

  release(): void {
    this.#place.release();
  }

  /** Records the upload. Returns the read buffers, which must be kept until that has run. */
  moveTo({ memory, release }: Slot, queue: Queue): Place {
    let end = 0;
    const runs = this.#runBytes.map((length) => {
      end += aligned(length);
      return { memory, byteOffset: end - aligned(length) };
    });
    const from = this.#place;
    for (const [run, length] of this.#runBytes.entries()) {
      const [x, out] = [from.runs, runs].map((place) => tensorAt(place[run], 1, length / 4));
      queue.record({ kind: "copy", x, out });
    }
    this.isCopy = true;
    this.#place = { runs, release };
    this.weights = this.#weightsAt(this.#place);
    return from;
  }
}

/** Joins adjacent parts, and widens each run to whole words. */
function runsOf(parts: readonly Uint8Array[], host: HostMemory): Run[] {
  const runs: { memory: Memory; start: number; end: number }[] = [];
  for (const part of parts) {
    const { memory, byteOffset } = host.address(part);
    const last = runs.at(-1);
    if (last?.memory === memory && last.end === byteOffset) last.end += part.length;
    else runs.push({ memory, start: byteOffset, end: byteOffset + part.length });
  }
  return runs.map(({ memory, start, end }) => {
    const byteOffset = Math.floor(start / 4) * 4;
    return { memory, byteOffset, byteLength: Math.ceil(end / 4) * 4 - byteOffset };
  });
}

/** Finds the matrices in `runs`, so as to address them wherever those are moved. */
function locate(matrices: HostExpert, runs: readonly Run[], host: HostMemory): (place: Place) => ExpertWeights {
  function find(bytes: Uint8Array): (place: Place) => Address {
    const { memory, byteOffset } = host.address(bytes);
    const index = runs.findIndex(
      (run) =>
        run.memory === memory &&
        run.byteOffset <= byteOffset &&
        byteOffset + bytes.length <= run.byteOffset + run.byteLength,
    );
    const inRun = byteOffset - runs[index].byteOffset;
    return ({ runs }) => ({ memory: runs[index].memory, byteOffset: runs[index].byteOffset + inRun });
  }
  const located = Object.entries(matrices).map(([role, { format, rows, columns, values, scales }]) => {
    return { role, format, rows, columns, valuesAt: find(values), scalesAt: scales && find(scales) };
  });
  return (place) => {
    const weights: Record<string, Weights> = {};
    for (const { role, format, rows, columns, valuesAt, scalesAt } of located) {
      weights[role] = { format, rows, columns, values: valuesAt(place), scales: scalesAt?.(place) };
    }
    return weights as ExpertWeights;
  };
}
