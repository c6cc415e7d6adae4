// The trunk is every weight but the routed experts and the embedding table.

import { CheckpointError } from "@k3-engine/expert-store";
import { ReadError } from "@k3-engine/io-scheduler";
import type { Address, Backend, Memory } from "@k3-engine/kernels";
import type { HostMemory } from "../compute/host-memory.ts";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import type { Part, Parts } from "./part.ts";
import { loadPieces } from "./pieces.ts";
import { findUnpackable, releasedPieces } from "./released.ts";
import type { Store } from "./store.ts";
import type { TrunkCopy } from "./trunk-copy.ts";

/** One streamed layer computes while the next one loads. */
export const STREAM_SLOTS = 2;

/** The part of the memory plan that concerns the trunk. */
interface TrunkPlan {
  readonly streamedLayers: readonly number[];
  readonly card?: { readonly hostLayers: readonly number[] };
  readonly wired: "nothing" | "trunk" | "experts";
}

export interface TrunkSources {
  readonly store: Store;
  readonly backend: Backend;
  readonly host: HostMemory;
  readonly copy?: TrunkCopy;
}

/** Holds the layers that fit, and streams the others through two slots in every pass. */
export class TrunkMemory implements Disposable {
  readonly #allocations: Memory[] = [];
  readonly #places = new Map<Part, Address>();
  readonly #weights = new Map<Part, unknown>();
  readonly #streamed: readonly Part[];
  readonly #onHost: ReadonlySet<Part>;
  readonly #isResident: boolean;

  constructor(
    private readonly parts: Parts,
    { streamedLayers, card, wired }: TrunkPlan,
    private readonly sources: TrunkSources,
  ) {
    this.#streamed = streamedLayers.map((index) => parts.layers[index]);
    this.#isResident = wired !== "nothing";
    this.#onHost = new Set(card?.hostLayers.map((index) => parts.layers[index]));
  }

  get output(): unknown {
    return this.#weights.get(this.parts.output);
  }

  /** Returns the names of the matrices that would not pack. If there are any, this trunk cannot be used. */
  async load(
    signal?: AbortSignal,
    onProgress?: (progress: { bytesRead: number; totalBytes: number }) => void,
  ): Promise<string[]> {
    const { backend, copy } = this.sources;
    const allocate = (byteLength: number, onHost = false): Address => {
      this.#allocations.push(
        onHost && backend.card
          ? backend.card.allocateOnHost(byteLength)
          : backend.allocate(byteLength, { resident: this.#isResident }),
      );
      return { memory: this.#allocations[this.#allocations.length - 1], byteOffset: 0 };
    };
    const slotBytes = Math.max(0, ...this.#streamed.map((part) => part.byteLength));
    const slots = this.#streamed.slice(0, STREAM_SLOTS).map(() => allocate(slotBytes));
    const all = [...this.parts.layers, this.parts.output];
    for (const part of all) {
      const turn = this.#streamed.indexOf(part);
      const at = turn < 0 ? allocate(part.byteLength, this.#onHost.has(part)) : slots[turn % STREAM_SLOTS];
      this.#places.set(part, at);
      this.#weights.set(part, part.bind(at));
    }

    // A streamed layer is loaded now only to be saved, or to see that it packs.
    const isUntried = (part: Part): boolean => part.matricesIn("packedBf16").length > 0 && !copy?.has(part);
    const due = all.filter((part) => !this.#streamed.includes(part) || copy?.wants(part) || isUntried(part));
    const unpackable: string[] = [];
    const totalBytes = due.reduce((sum, part) => sum + part.byteLength, 0);
    let doneBytes = 0;
    for (const part of due) {
      const onPiece = (share: number): void =>
        onProgress?.({ bytesRead: Math.round(doneBytes + share * part.byteLength), totalBytes });
      unpackable.push(...(await this.#fill(part, signal, onPiece)));
      doneBytes += part.byteLength;
    }
    return unpackable;
  }

  /** Yields each layer's weights. A streamed layer's last until the operations recorded before the next step end. */
  async *layers(queue: Queue): AsyncGenerator<unknown> {
    const stop = new AbortController();
    const forward = (): void => stop.abort(queue.signal?.reason);
    const fills = new Map<Part, Promise<void>>();
    const beginNext = (): void => {
      const part = this.#streamed[fills.size];
      if (!part) return;
      const fill = this.#fill(part, stop.signal).then(([name]) => {
        if (name) throw new CheckpointError(`${name} has changed since the model was loaded. Load it again.`);
      });
      // A failure shows when the layer's turn comes.
      fill.catch(() => {});
      fills.set(part, fill);
    };
    queue.signal?.throwIfAborted();
    queue.signal?.addEventListener("abort", forward);
    try {
      for (let slot = 0; slot < STREAM_SLOTS; slot++) beginNext();
      for (const part of this.parts.layers) {
        const fill = fills.get(part);
        if (fill) await fill;
        yield this.#weights.get(part);
        if (!fill) continue;
        // The backend works in order, so the slot is free for whatever is submitted after this layer.
        await new Promise<void>((resolve) => queue.submit(resolve));
        beginNext();
      }
    } finally {
      queue.signal?.removeEventListener("abort", forward);
      if (fills.size > 0) stop.abort();
      await Promise.allSettled(fills.values());
    }
  }

  async #fill(part: Part, signal?: AbortSignal, onPiece?: (share: number) => void): Promise<string[]> {
    const { store, backend, host, copy } = this.sources;
    const at = this.#places.get(part) as Address;
    using scratch = new Scratch(backend);
    const plumbing = { store, host, queue: new Queue(backend, scratch, true, signal) };
    if (copy?.has(part)) {
      try {
        await loadPieces(copy.pieces(part, at, plumbing), plumbing.queue, onPiece);
        return [];
      } catch (error) {
        if (!(error instanceof ReadError)) throw error;
        await copy.discard(part, error);
      }
    }
    await loadPieces(releasedPieces(part, at, plumbing), plumbing.queue, onPiece);
    const unpackable = await findUnpackable(part, at, plumbing.queue);
    if (unpackable.length === 0 && copy?.wants(part)) await copy.save(part, at, plumbing.queue);
    return unpackable;
  }

  [Symbol.dispose](): void {
    for (const memory of this.#allocations.splice(0)) memory.free();
  }
}
