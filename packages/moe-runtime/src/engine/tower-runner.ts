// Runs the vision tower on one image at a time. Its weights are never kept: they are a thirtieth of what one of K3's
// tokens reads, so each image streams them through two slots, as released.
import type { StoreLayout } from "@k3-engine/expert-store";
import type { EngineStore } from "@k3-engine/expert-store/internal";
import type { Backend } from "@k3-engine/kernels";
import type { Pixels } from "@k3-engine/tokenizer";
import { HostMemory } from "../compute/host-memory.ts";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import { fitToGrid, type Grid } from "../images/preprocess.ts";
import { runTower, type TowerWeights, towerScratchBytes } from "../models/tower.ts";
import { type Tower, towerLayout } from "../models/tower-config.ts";
import { partsOf } from "../weights/part.ts";
import type { Vector } from "../weights/spec.ts";
import { decodeFloats } from "../weights/storage.ts";
import { TrunkMemory } from "../weights/trunk.ts";

export interface ImageOptions {
  readonly signal?: AbortSignal;
  /** Called with the share of the tower's layers that is done. */
  onProgress?(share: number): void;
}

export class TowerRunner implements AsyncDisposable {
  #store?: Promise<EngineStore>;
  readonly #host: HostMemory;

  /** `open` is not called before an image comes. */
  constructor(
    readonly tower: Tower,
    private readonly backend: Backend,
    private readonly open: (layout: StoreLayout) => Promise<EngineStore>,
  ) {
    this.#host = new HostMemory(backend);
  }

  /** Names the tower's weights by their content, and how pixels are prepared for it. */
  async identity(): Promise<string> {
    return JSON.stringify([(await this.#openStore()).identity, this.tower.pixels]);
  }

  /** An image's embedding rows. */
  async run(pixels: Pixels, grid: Grid, { signal, onProgress }: ImageOptions = {}): Promise<Float32Array> {
    const { tower, backend } = this;
    const [store, image] = await Promise.all([this.#openStore(), fitToGrid(pixels, grid, tower.pixels)]);
    const parts = partsOf(tower, true, (name) => store.tensor(name).dtype);
    const plan = { streamedLayers: [...parts.layers.keys()], wired: "nothing" } as const;
    using memory = new TrunkMemory(parts, plan, { store, backend, host: this.#host });
    using scratch = new Scratch(backend);
    const queue = new Queue(backend, scratch, true, signal);

    async function* layers(): AsyncGenerator<unknown> {
      let done = 0;
      for await (const weights of memory.layers(queue)) {
        yield weights;
        // The next layer is read while this one runs.
        await queue.finish();
        onProgress?.(++done / parts.layers.length);
      }
    }

    try {
      const proj = await readFloats(store, tower.input.proj, signal);
      const pos_emb = await readFloats(store, tower.input.pos_emb, signal);
      await memory.load(signal);
      scratch.resize(towerScratchBytes(tower, grid.tokens));
      const weights = { proj, pos_emb, layers: layers(), output: memory.output } as TowerWeights;
      return await runTower(tower, weights, image, grid, queue);
    } finally {
      await queue.settle();
      store.releaseIdleBuffers();
    }
  }

  /** A failure is not kept, since the user may bring the missing shard while a server runs. */
  #openStore(): Promise<EngineStore> {
    this.#store ??= this.open(towerLayout(this.tower)).then(
      (store) => {
        store.onBufferDropped = (buffer) => this.#host.forget(buffer);
        return store;
      },
      (error) => {
        this.#store = undefined;
        throw error;
      },
    );
    return this.#store;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.#store?.catch(() => undefined))?.close();
  }
}

/** Piece by piece, since those have the checksums. */
async function readFloats(store: EngineStore, { name, length }: Vector, signal?: AbortSignal): Promise<Float32Array> {
  const { dtype, byteLength } = store.tensor(name);
  const [values, size] = [new Float32Array(length), byteLength / length];
  for (const range of store.piecesOf(name)) {
    const lease = await store.readTensor(name, range, { signal });
    decodeFloats(lease.bytes, dtype, values.subarray(range.offset / size, (range.offset + range.byteLength) / size));
    lease.release();
  }
  return values;
}
