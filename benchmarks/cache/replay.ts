// Replays recorded routes, a token at a time and from a cold start, through the expert cache and through plain LRU.
import { readFileSync } from "node:fs";
import { RankedCache } from "../../packages/expert-store/src/reading/expert-cache.ts";

export interface Routes {
  readonly layers: number;
  readonly experts: number;
  readonly perToken: number;
  /** `[token][layer][k]` */
  readonly ids: Uint16Array;
}

export function readRoutes(path: string, shape: Omit<Routes, "ids">): Routes {
  return { ...shape, ids: new Uint16Array(new Uint8Array(readFileSync(path)).buffer) };
}

function* barriers({ layers, perToken, ids }: Routes): Generator<[layer: number, ids: Uint16Array]> {
  for (let at = 0; at < ids.length; at += perToken) yield [(at / perToken) % layers, ids.subarray(at, at + perToken)];
}

/** The share of needed experts that were in the cache. */
export function cacheHits(routes: Routes, capacity: number): number {
  const cache = new RankedCache(routes.experts, capacity);
  const value = { release: (): void => {} };
  let misses = 0;
  for (const [layer, ids] of barriers(routes)) {
    cache.note(layer, ids, 1);
    for (const expert of ids.filter((id) => !cache.has(layer, id))) {
      cache.offer(layer, expert, value);
      misses++;
    }
  }
  return 1 - misses / routes.ids.length;
}

export function lruHits(routes: Routes, capacity: number): number {
  const held = new Set<number>();
  const oldestFirst = held.values();
  let misses = 0;
  for (const [layer, ids] of barriers(routes)) {
    for (const expert of ids) {
      const key = layer * routes.experts + expert;
      if (!held.delete(key)) misses++;
      if (held.add(key).size > capacity) held.delete(oldestFirst.next().value as number);
    }
  }
  return 1 - misses / routes.ids.length;
}
