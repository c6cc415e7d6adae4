// Which experts go where, and what that should gain. Pure arithmetic.
import type { Inventory, Unit } from "../survey/inventory.ts";

export interface Candidate {
  /** Equal for folders on one device. The checkpoint's devices are numbered too. */
  readonly device: number;
  /** The units that it holds now. */
  readonly held: ReadonlySet<number>;
  /** How much it may hold. Undefined if it stays as it is. */
  readonly maxBytes?: number;
  bytesFor(units: number[]): number;
  /** It keeps all that it holds, and only fills up. */
  readonly isSettled?: boolean;
}

export interface Workload {
  /** Recorded reads by expert index. */
  readonly use: readonly number[];
  /** Bytes per second by device. */
  readonly rates: readonly number[];
  /** By expert index, the devices on which the checkpoint itself has it. */
  readonly homes: readonly (readonly number[])[];
}

/** An expert that is already there stays unless another is this much hotter, so that noise causes no copying. */
const STAYING_BONUS = 1.2;
/** A second copy is never worthless: it lets a read be split, and survives a drive. */
const MAX_TAKEN = 0.9;
const MAX_BOTTLENECKS = 4096;

/** The units for each candidate. A drive that cannot hold all takes the hottest reads that earlier ones leave over. */
export function choose(
  inventory: Inventory,
  candidates: readonly Candidate[],
  { use, rates, homes }: Workload,
): Set<number>[] {
  const shares = sharesOf(inventory, use);
  const leftOver = [...shares];
  const totalRate = rates.reduce((sum, rate) => sum + rate, 0);
  const chosen = candidates.map(({ held }) => new Set(held));
  const room = ({ maxBytes }: Candidate): number => maxBytes ?? Number.MAX_SAFE_INTEGER;
  for (const candidate of [...candidates].sort((a, b) => room(b) - room(a))) {
    const rank = candidates.indexOf(candidate);
    if (candidate.maxBytes !== undefined) chosen[rank] = fill(inventory, candidate, leftOver);
    const experts = expertsIn(inventory, chosen[rank]);
    if (experts.length === inventory.expertCount) continue;
    const gained = experts.filter((expert) => !homes[expert].includes(candidate.device));
    const mass = gained.reduce((sum, expert) => sum + shares[expert], 0);
    const taken = Math.min(MAX_TAKEN, rates[candidate.device] / totalRate / mass);
    for (const expert of gained) leftOver[expert] *= 1 - taken;
  }
  return chosen;
}

/** Every layer is a barrier of its own, so the layers take turns. After all experts come the tables that fit whole. */
function fill(
  inventory: Inventory,
  { held, isSettled, maxBytes = 0, bytesFor }: Candidate,
  heat: readonly number[],
): Set<number> {
  const { layers, expertsPerLayer, tables } = inventory;
  // No heat exceeds 1.
  const favour = (value: number): number => (isSettled ? value + 1 : value * STAYING_BONUS);
  const scores = heat.map((value, i) => (held.has(inventory.unitsOfExpert(i)[0].index) ? favour(value) : value));
  const ranked = layers.map((_, rank) =>
    Array.from({ length: expertsPerLayer }, (_, i) => rank * expertsPerLayer + i).sort((a, b) => scores[b] - scores[a]),
  );
  const units = new Set<number>();
  let freeBytes = maxBytes;
  const take = (group: readonly Unit[]): boolean => {
    const indices = group.map(({ index }) => index);
    if (bytesFor(indices) > freeBytes) return false;
    freeBytes -= bytesFor(indices);
    for (const index of indices) units.add(index);
    return true;
  };
  for (let place = 0; place < expertsPerLayer; place++) {
    for (const experts of ranked) if (!take(inventory.unitsOfExpert(experts[place]))) return units;
  }
  for (const table of tables.values()) take(table.units);
  return units;
}

export function expertsIn(inventory: Inventory, units: ReadonlySet<number>): number[] {
  const all = Array.from({ length: inventory.expertCount }, (_, expert) => expert);
  return all.filter((expert) => inventory.unitsOfExpert(expert).every(({ index }) => units.has(index)));
}

/** Each expert's share of all reads. Every layer is read equally, and an expert that was never used still may be. */
export function sharesOf({ layers, expertsPerLayer }: Inventory, use: readonly number[]): number[] {
  return layers.flatMap((_, rank) => {
    const counts = use.slice(rank * expertsPerLayer, (rank + 1) * expertsPerLayer);
    const total = counts.reduce((sum, count) => sum + count + 1, 0);
    return counts.map((count) => (count + 1) / total / layers.length);
  });
}

/**
 * The rate at which experts arrive if reads are balanced perfectly. In each layer, the limit is the set of drives
 * that needs longest for the reads that only it can serve.
 */
export function expectedRate(
  inventory: Inventory,
  { use, rates, homes }: Workload,
  holdings: readonly { device: number; units: ReadonlySet<number> }[],
): number {
  const shares = sharesOf(inventory, use);
  const masks = homes.map((devices) => devices.reduce((mask, device) => mask | (1n << BigInt(device)), 0n));
  for (const { device, units } of holdings) {
    for (const expert of expertsIn(inventory, units)) masks[expert] |= 1n << BigInt(device);
  }
  let secondsPerByte = 0;
  for (let first = 0; first < inventory.expertCount; first += inventory.expertsPerLayer) {
    const loads = new Map<bigint, number>();
    for (let i = first; i < first + inventory.expertsPerLayer; i++) {
      loads.set(masks[i], (loads.get(masks[i]) ?? 0) + shares[i]);
    }
    const sets = new Set([...loads.keys(), [...loads.keys()].reduce((all, mask) => all | mask)]);
    for (const set of sets) for (const mask of loads.keys()) if (sets.size < MAX_BOTTLENECKS) sets.add(set | mask);
    const times = [...sets].map((set) => {
      const load = [...loads].reduce((sum, [mask, share]) => sum + ((mask | set) === set ? share : 0), 0);
      return load / rates.reduce((sum, rate, device) => sum + ((set >> BigInt(device)) & 1n ? rate : 0), 0);
    });
    secondsPerByte += Math.max(...times);
  }
  return 1 / secondsPerByte;
}
