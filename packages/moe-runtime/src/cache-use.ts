import type { Model } from "./model.ts";

/** Below this share of hits, a cache that has been full for most of a run does not help. */
const USEFUL_HIT_RATE = 0.1;
const FILLS_OF_A_FULL_CACHE = 10;

/** The expert cache's hit rate so far, in a sentence or two. Empty for a model without experts. */
export function describeCacheUse(model: Pick<Model, "plan" | "readStats">): string {
  const { cacheHits, expertReads: misses } = model.readStats();
  if (cacheHits + misses === 0) return "";
  const { cachedExperts } = model.plan;
  const rate = cacheHits / (cacheHits + misses);
  const hits = `Cache hits: ${Math.round(100 * rate)}%.`;
  if (rate >= USEFUL_HIT_RATE || misses <= FILLS_OF_A_FULL_CACHE * cachedExperts) return hits;
  const cache = cachedExperts > 0 ? `A cache of ${cachedExperts} experts is too small to help` : "There is no cache";
  return `${hits} ${cache}: free some memory, or raise \`memory\` or \`cache\`.`;
}
