// Barriers from the synthetic routes, on full mirrors or on the partial layout.
import { readFileSync } from "node:fs";
import { BARRIER_EXPERTS, type Barrier, expertOn } from "../../packages/diagnostics/src/drives/barriers.ts";
import type { ScratchDrive } from "../../packages/diagnostics/src/drives/scratch.ts";

const LAYERS = 92;
const EXPERTS = 896;
/** Use is recorded on the tokens before this one, and only later tokens are replayed. */
const RECORDED_TOKENS = 384;
const REPLAYED_TOKENS = 128;

/** The share of all experts that each drive holds, most used first. */
export const FULL: readonly number[] = [1, 1, 1, 1];
export const PARTIAL: readonly number[] = [0.85, 1, 0.61, 0.32];

const file = readFileSync(new URL("../../fixtures/routes/k3-synthetic-512.u16", import.meta.url));

/** Numbered across layers. */
function routed(token: number, layer: number): number[] {
  const start = (token * LAYERS + layer) * BARRIER_EXPERTS;
  return Array.from({ length: BARRIER_EXPERTS }, (_, k) => layer * EXPERTS + file.readUInt16LE(2 * (start + k)));
}

const uses = new Uint32Array(LAYERS * EXPERTS);
for (let token = 0; token < RECORDED_TOKENS; token++) {
  for (let layer = 0; layer < LAYERS; layer++) for (const expert of routed(token, layer)) uses[expert]++;
}
const rankOf = new Uint32Array(uses.length);
for (const [rank, expert] of [...uses.keys()].sort((a, b) => uses[b] - uses[a]).entries()) rankOf[expert] = rank;

/** Spread evenly over the replayed tokens and the layers. */
export function routedBarriers(drives: readonly ScratchDrive[], layout: readonly number[], count: number): Barrier[] {
  const holders = (expert: number): ScratchDrive[] => drives.filter((_, i) => rankOf[expert] < layout[i] * uses.length);
  return Array.from({ length: count }, (_, barrier) => {
    const at = (size: number): number => Math.floor(((barrier + 0.5) * size) / count);
    const experts = routed(RECORDED_TOKENS + at(REPLAYED_TOKENS), at(LAYERS));
    return experts.map((expert) => expertOn(holders(expert), expert, barrier));
  });
}
