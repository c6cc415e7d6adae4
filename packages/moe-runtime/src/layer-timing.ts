// Times a token's way through a model's first layers, with made-up weights, to tell its speed before any is read.
import type { Backend } from "@k3-engine/kernels";
import { Queue } from "./compute/queue.ts";
import { Scratch } from "./compute/scratch.ts";
import { tableWidths } from "./memory/footprint.ts";
import type { Architecture } from "./models/architecture.ts";
import { median, sum } from "./numbers.ts";
import { Barrier, type ExpertWeights, type Supply } from "./pass/barrier.ts";
import { forward, type Stages } from "./pass/forward.ts";
import { Pass } from "./pass/pass.ts";
import { Sequence } from "./state/sequence.ts";
import { MadeUpWeights, type Shape } from "./weights/made-up.ts";
import { partsOf } from "./weights/part.ts";
import { Matrix, stateLayoutOf, withWeights } from "./weights/spec.ts";

export interface LayerTimingOptions {
  readonly exact: boolean;
  readonly isPacked: boolean;
  readonly contextTokens: number;
  readonly signal?: AbortSignal;
}

/** Of one token, in all layers. */
export interface LayerTimes {
  /** With attention, the small operations and the waits for routes. */
  readonly trunkSeconds: number;
  readonly expertSeconds: number;
}

/** Layers are timed until they have this many bytes of weights. */
const TIMED_BYTES = 4e9;
/** More than a processor's caches hold, since a token reads each weight once. */
const MEMORY_BYTES = 512 * 2 ** 20;
const TIMED_MS = 800;

/** Undefined if a GPU lacks the room. */
export async function timeLayers(
  architecture: Architecture,
  backend: Backend,
  { exact, isPacked, contextTokens, signal }: LayerTimingOptions,
): Promise<LayerTimes | undefined> {
  const { experts } = architecture;
  const all = partsOf(architecture, exact, () => "BF16", isPacked ? new Set() : undefined).layers;
  const routedBytes = (layer: number): number =>
    experts.layers.includes(layer) ? experts.perToken * experts.assumedBytes : 0;
  let [count, timedBytes] = [0, 0];
  for (; count < all.length && (timedBytes < TIMED_BYTES || count <= experts.layers[0]); count++) {
    timedBytes += all[count].byteLength + routedBytes(count);
  }
  const parts = all.slice(0, count);
  const trunkShapes = parts.flatMap(({ specs, formatOf }) =>
    specs.map((spec): Shape => {
      if (!(spec instanceof Matrix)) return { format: "f32", rows: 1, columns: spec.length };
      return { format: formatOf(spec), rows: spec.rows, columns: spec.columns };
    }),
  );
  const expertShapes = Object.entries(expertShapesOf(architecture));
  const shapes = [...trunkShapes, ...expertShapes.map(([, shape]) => shape)];
  using weights = new MadeUpWeights(backend, shapes, Math.min(MEMORY_BYTES, timedBytes));
  if (2 * weights.byteLength > (backend.card?.freeBytes ?? Number.POSITIVE_INFINITY)) return undefined;
  await weights.fill();

  using scratch = new Scratch(backend);
  using sequence = new Sequence(backend, stateLayoutOf(architecture.layers.slice(0, count)));
  sequence.extend(Array(Math.min(contextTokens, architecture.contextLimit - 1)).fill(0));
  await backend.run(sequence.contents().map((out) => ({ kind: "zero", out })));
  const stages: Stages = { ...architecture, head: (carry) => Object.values(carry)[0] };
  const row = async ({ columns }: { columns: number }): Promise<Float32Array> =>
    Float32Array.from({ length: columns }, (_, i) => Math.sin(i));
  const tableRows = tableWidths(architecture).map((columns) => row({ columns }));
  const hooks = { onFailure(): void {} };

  async function secondsOfPass(withExperts: boolean): Promise<number> {
    const layers = parts.map(({ specs, formatOf }, layer) => {
      const placed = specs.map((spec) =>
        spec instanceof Matrix
          ? weights.matrix({ format: formatOf(spec), rows: spec.rows, columns: spec.columns })
          : weights.vector(spec.length, spec.shape[spec.shape.length - 1]),
      );
      return withWeights(architecture.layers[layer], new Map(specs.map((spec, at) => [spec, placed[at]])));
    });
    const supply: Supply = {
      wantsGuess: () => false,
      guess(): void {},
      async deliver(_layer, ids, _queue, apply, fail) {
        if (!withExperts) return fail(undefined, [...ids.keys()]);
        for (const slot of ids.keys()) {
          const expert = Object.fromEntries(expertShapes.map(([name, shape]) => [name, weights.matrix(shape)]));
          apply(expert as ExpertWeights, [slot]);
        }
      },
    };
    using _values = scratch.scope();
    const queue = new Queue(backend, scratch, exact, signal);
    const segment = { sequence, tokens: [0], logitRows: 1 };
    const pass = new Pass([segment], queue, new Barrier(experts, supply, hooks), row, tableRows);
    const startMs = performance.now();
    try {
      await queue.read(await forward(stages, { layers, output: undefined }, pass));
    } finally {
      await queue.settle();
    }
    return (performance.now() - startMs) / 1000;
  }

  await secondsOfPass(true);
  const [whole, bare]: number[][] = [[], []];
  for (
    const endMs = performance.now() + TIMED_MS;
    whole.length < 2 || (performance.now() < endMs && whole.length < 50);
  ) {
    whole.push(await secondsOfPass(true));
    bare.push(await secondsOfPass(false));
  }
  const bytesOf = (some: typeof all): number => sum(some.map(({ byteLength }) => byteLength));
  const timedExpertLayers = experts.layers.filter((layer) => layer < count).length;
  return {
    trunkSeconds: (median(bare) * bytesOf(all)) / bytesOf(parts),
    expertSeconds:
      timedExpertLayers && (Math.max(0, median(whole) - median(bare)) * experts.layers.length) / timedExpertLayers,
  };
}

function expertShapesOf({ experts }: Architecture): Record<string, Shape> {
  if (experts.layers.length === 0) return {};
  const parts = experts.parts(experts.layers[0], 0);
  return experts.assemble(
    parts.map(() => new Uint8Array()),
    parts.map(({ dtypes }) => dtypes[0]),
  );
}
