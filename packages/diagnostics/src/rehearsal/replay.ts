import { createHash } from "node:crypto";
import { rangesOf } from "@k3-engine/expert-store/internal";
import type { Backend, Op } from "@k3-engine/kernels";
import { ModelError } from "@k3-engine/moe-runtime";
import type { Engine, PassOptions, Sequence } from "@k3-engine/moe-runtime/internal";
import { advance, type Segment, startOf, tensorAt } from "@k3-engine/moe-runtime/internal";
import type { Measurement } from "./contract.ts";
import { generateRoutes, type RouteShape } from "./routes.ts";
import type { PoolStore } from "./store.ts";

/** Runs an engine's passes on given routes, and accounts for their time and reads. */
export class Replay {
  /** Since the start. */
  #readingMs = 0;

  constructor(
    readonly engine: Engine,
    private readonly model: { readonly vocabularySize: number; readonly backend: Backend },
    private readonly store: PoolStore,
    readonly shape: RouteShape,
    private readonly recorded: Uint16Array | undefined,
  ) {}

  /** The recording, if it lasts for so many tokens. */
  routesFor(tokens: number, seed: number): Uint16Array {
    const { recorded, shape } = this;
    const lasts = recorded && recorded.length >= tokens * shape.layers * shape.perToken;
    return lasts ? recorded : generateRoutes(shape, tokens, seed);
  }

  async measure(routes: Uint16Array, tokens: number, run: () => Promise<Float32Array[]>): Promise<Measurement> {
    const totals = (): Record<"ms" | "readingMs" | "bytesRead" | "expertReads" | "cacheHits", number> => ({
      ms: performance.now(),
      readingMs: this.#readingMs,
      bytesRead: this.store.bytesRead,
      expertReads: this.store.stats().expertReads,
      cacheHits: this.engine.readCounts().cacheHits,
    });
    const before = totals();
    const logits = await run();
    const after = totals();
    const added = (name: keyof typeof after): number => after[name] - before[name];
    return {
      tokens,
      routes: routes === this.recorded ? "recorded" : "generated",
      seconds: added("ms") / 1000,
      readingSeconds: added("readingMs") / 1000,
      betweenSeconds: (added("ms") - added("readingMs")) / 1000,
      bytesRead: added("bytesRead"),
      expertReads: added("expertReads"),
      cacheHits: added("cacheHits"),
      digest: logits.reduce((hash, row) => hash.update(row), createHash("sha256")).digest("hex"),
    };
  }

  /** Zeros would make every indexer choose the first positions, which lie together. */
  async fillWithNoise(sequence: Sequence): Promise<void> {
    const noise = Float32Array.from({ length: 2 ** 20 + 1 }, (_, i) => Math.sin(i * i));
    const writes = sequence.contents().flatMap((tensor) =>
      rangesOf(4 * tensor.rows * tensor.columns, noise.byteLength).map(({ offset, byteLength }): Op => {
        const values = noise.subarray(0, byteLength / 4);
        return { kind: "write", values, out: tensorAt(advance(tensor, offset), 1, values.length) };
      }),
    );
    await this.model.backend.run(writes);
  }

  tokenAt(position: number): number {
    return (position * 7919) % this.model.vocabularySize;
  }

  /** A pass in which each row takes the experts that its sequence's routes have at its position, less `skipped`. */
  async pass(
    segments: readonly Segment[],
    routesOf: (sequence: Sequence) => Uint16Array,
    options: PassOptions,
    skipped = 0,
  ): Promise<Float32Array[]> {
    const { experts } = this.engine;
    const { layers, perToken } = this.shape;
    const rows = segments.flatMap((segment) => {
      const routes = routesOf(segment.sequence);
      return segment.tokens.map((_, row) => routes.subarray((startOf(segment) - skipped + row) * layers * perToken));
    });
    let routedMs = Number.POSITIVE_INFINITY;
    const endLayer = (): void => {
      this.#readingMs += Math.max(0, this.store.landedMs - routedMs);
    };
    const onRoutes = (layer: number, ids: Float32Array): void => {
      const from = experts.layers.indexOf(layer) * perToken;
      for (const [row, routes] of rows.entries()) ids.set(routes.subarray(from, from + perToken), row * perToken);
      endLayer();
      routedMs = performance.now();
    };
    const logits = await this.engine.pass(segments, { signal: options.signal, onLayer: options.onLayer, onRoutes });
    endLayer();
    for (const row of logits) expectNumbers(row, this.model.backend);
    return logits;
  }
}

/** A backend that computes nonsense, or nothing, may well be fast. */
function expectNumbers(logits: Float32Array, backend: Backend): void {
  let squares = 0;
  for (let i = 0; i < logits.length; i++) squares += logits[i] ** 2;
  if (Number.isFinite(squares) && squares > 0) return;
  throw new ModelError(
    `Expected finite logits that are not all 0 from ${backend.name}, found squares that add up to ${squares}, so its ` +
      "timing means nothing. Run `k3 doctor`, and report this with its output.",
  );
}
