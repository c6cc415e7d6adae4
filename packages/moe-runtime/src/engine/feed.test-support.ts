// Ways to drive an engine that need no test framework, so that the GPU checks can share them.
import type { ExpertLease } from "@k3-engine/expert-store";
import { expectedRows, type GoldenCase } from "../../../../tools/golden.ts";
import type { PassOptions } from "../pass/segment.ts";
import type { Store } from "../weights/store.ts";
import type { Engine } from "./engine.ts";

/** Feeds a new sequence a pass per piece, and returns the logits of every position. */
export async function feed(engine: Engine, pieces: number[][], options?: PassOptions): Promise<Float32Array[]> {
  using sequence = engine.createSequence();
  const rows: Float32Array[] = [];
  for (const tokens of pieces)
    rows.push(...(await engine.pass([{ sequence, tokens, logitRows: tokens.length }], options)));
  return rows;
}

/** Equal only where every bit is. */
export function bits(rows: readonly Float32Array[]): string[] {
  return rows.map((row) => Buffer.from(row.buffer, row.byteOffset, row.byteLength).toString("base64"));
}

export function argmax(row: Float32Array | number[]): number {
  return row.indexOf(Math.max(...row));
}

/** Feeds the prompt whole and the expected tokens one by one. Pairs each logit row that the oracle has with ours. */
export async function replay(
  engine: Engine,
  { name, promptIds, greedyIds }: GoldenCase,
  onRoutes?: PassOptions["onRoutes"],
): Promise<{ got: Float32Array; want: number[] }[]> {
  const rows = await feed(engine, [promptIds, ...greedyIds.slice(0, -1).map((id) => [id])], { onRoutes });
  const generated = expectedRows(`${name}.greedy_logits`).slice(1, greedyIds.length);
  const want = [...expectedRows(`${name}.prompt_logits`), ...generated];
  return rows.slice(-want.length).map((got, i) => ({ got, want: want[i] }));
}

/** Puts `around` between the engine and each read of an expert that it waits for. */
export function watchReads(
  { store }: { store: Store },
  around: (read: () => Promise<ExpertLease>, layer: number, expert: number) => Promise<ExpertLease>,
): void {
  const read = store.readExpert.bind(store);
  store.readExpert = (layer, expert, options) => around(() => read(layer, expert, options), layer, expert);
  const prefetch = store.prefetchExpert.bind(store);
  store.prefetchExpert = (layer, expert, options) => {
    const { demand, cancel } = prefetch(layer, expert, options);
    return { demand: (options) => around(() => demand(options), layer, expert), cancel };
  };
}

/** An `onRoutes` that gives each token of a golden case the experts that the oracle chose. */
export function oracleRoutes({ name }: GoldenCase): PassOptions["onRoutes"] {
  const forced = expectedRows(`${name}.expert_ids`);
  const positions: number[] = Array(8).fill(0);
  return (layer, ids) => {
    for (let i = 0; i < ids.length; i += 4) {
      // An expert that the oracle did not choose gives its slot, and its nearly equal weight, to one that it did.
      const want = forced[positions[layer]++].slice(4 * layer - 4, 4 * layer);
      const row = ids.subarray(i, i + 4);
      const missing = want.filter((id) => !row.includes(id));
      row.set(row.map((id) => (want.includes(id) ? id : (missing.pop() as number))));
    }
  };
}
