import type { Source, StoreLayout } from "../checkpoint/source.ts";
import type { Span, TensorInfo } from "../checkpoint/tensor.ts";

/** Of direct reads. */
export const ALIGNMENT = 4096;
const TABLE_BLOCK_BYTES = 32 * 2 ** 10;
const TRUNK_UNIT_BYTES = 8 * 2 ** 20;

/** A range of the checkpoint that is copied and verified as one: an expert's run, rows of a table, or trunk bytes. */
export interface Unit extends Span {
  readonly index: number;
  /** The whole unit, except in a table. */
  readonly rowBytes: number;
  /** Each block has a checksum. Only a table's units have several, of whole rows, and the last may be shorter. */
  readonly blockBytes: number;
  readonly firstBlock: number;
  /** The index of its expert, or the name of its tensor. */
  readonly owner: number | string;
}

export interface Table {
  readonly name: string;
  readonly rowBytes: number;
  readonly rowsPerUnit: number;
  readonly units: readonly Unit[];
}

/** Numbers the units of a checkpoint: experts, then tables, then the rest of the trunk. Stored formats rely on it. */
export class Inventory {
  readonly units: Unit[] = [];
  readonly tables = new Map<string, Table>();
  readonly trunk: TensorInfo[];
  /** By tensor name. */
  readonly trunkUnits = new Map<string, readonly Unit[]>();
  readonly layers: readonly number[];
  readonly expertsPerLayer: number;
  /** The first units, which a full mirror holds. */
  readonly mirroredCount: number;
  /** The largest of `slotBytesOf`. */
  readonly slotBytes: number = ALIGNMENT;
  blockCount = 0;
  readonly #firstUnits = [0];
  /** By the units' length. */
  readonly #slotSizes = new Map<number, number>();
  readonly #layerRanks: Map<number, number>;

  constructor(source: Source, { experts, tables = [] }: StoreLayout) {
    this.layers = experts.layers;
    this.expertsPerLayer = experts.count;
    this.#layerRanks = new Map(experts.layers.map((layer, rank) => [layer, rank]));
    for (let index = 0; index < this.expertCount; index++) {
      const { layer, expert } = this.expertAt(index);
      for (const run of source.experts.runs(layer, expert)) this.#add(run, run.byteLength, index);
      this.#firstUnits.push(this.units.length);
    }
    for (const name of tables) {
      const tensor = source.tensors.get(name);
      if (!tensor) throw new RangeError(`Expected each table to be one of the store's tensors, got ${name}.`);
      if (tensor.byteLength === 0) continue;
      const rowBytes = tensor.byteLength / (tensor.shape[0] ?? 1);
      const rowsPerUnit = Math.max(1, Math.floor(source.experts.largestBytes / rowBytes));
      this.tables.set(name, {
        name,
        rowBytes,
        rowsPerUnit,
        units: this.#cut(tensor, rowsPerUnit * rowBytes, rowBytes),
      });
    }
    this.mirroredCount = this.units.length;
    for (const unit of this.units) {
      this.#slotSizes.set(unit.byteLength, Math.max(this.#slotSizes.get(unit.byteLength) ?? 0, paddedBytes(unit)));
      this.slotBytes = Math.max(this.slotBytes, paddedBytes(unit));
    }
    this.trunk = [...source.tensors.values()]
      .filter(({ name }) => !this.tables.has(name))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    for (const tensor of this.trunk) this.trunkUnits.set(tensor.name, this.#cut(tensor, pieceBytes(tensor)));
  }

  get expertCount(): number {
    return this.layers.length * this.expertsPerLayer;
  }

  expertIndex(layer: number, expert: number): number {
    return (this.#layerRanks.get(layer) as number) * this.expertsPerLayer + expert;
  }

  expertAt(index: number): { layer: number; expert: number } {
    return { layer: this.layers[Math.floor(index / this.expertsPerLayer)], expert: index % this.expertsPerLayer };
  }

  unitsOfExpert(index: number): Unit[] {
    return this.units.slice(this.#firstUnits[index], this.#firstUnits[index + 1]);
  }

  /** The room for a copy of this unit, or of any other of its length, at its own offset modulo the alignment. */
  slotBytesOf({ byteLength }: Unit): number {
    return this.#slotSizes.get(byteLength) as number;
  }

  describe({ owner }: Unit): string {
    if (typeof owner === "string") return owner;
    const { layer, expert } = this.expertAt(owner);
    return `expert ${expert} of layer ${layer}`;
  }

  #cut({ name, path, offset, byteLength }: TensorInfo, unitBytes: number, rowBytes?: number): Unit[] {
    return rangesOf(byteLength, unitBytes).map((range) =>
      this.#add({ ...range, path, offset: offset + range.offset }, rowBytes ?? range.byteLength, name),
    );
  }

  #add(span: Span, rowBytes: number, owner: Unit["owner"]): Unit {
    const { path, offset, byteLength } = span;
    const blockBytes = Math.min(byteLength, rowBytes * Math.max(1, Math.floor(TABLE_BLOCK_BYTES / rowBytes)));
    const [index, firstBlock] = [this.units.length, this.blockCount];
    const unit = { index, path, offset, byteLength, rowBytes, blockBytes, firstBlock, owner };
    this.blockCount += Math.ceil(byteLength / blockBytes) || 1;
    this.units.push(unit);
    return unit;
  }
}

/** Whole rows, so that a loader can convert a matrix piece by piece as it checks them. */
export function pieceBytes({ shape, byteLength }: TensorInfo): number {
  const rowBytes = (shape.length > 1 && byteLength / shape[0]) || 1;
  return rowBytes * Math.max(1, Math.floor(TRUNK_UNIT_BYTES / rowBytes));
}

/** Cuts `byteLength` into ranges of `step`. The last may be shorter. */
export function rangesOf(byteLength: number, step: number): { offset: number; byteLength: number }[] {
  const length = Math.ceil(byteLength / step);
  return Array.from({ length }, (_, i) => ({ offset: i * step, byteLength: Math.min(step, byteLength - i * step) }));
}

export function bytesIn(units: readonly Unit[]): number {
  return units.reduce((sum, unit) => sum + unit.byteLength, 0);
}

/** `start` counts from the unit's. */
export function blocksOf({ byteLength, blockBytes }: Unit): { start: number; byteLength: number }[] {
  const blocks = [{ start: 0, byteLength: blockBytes }];
  for (let start = blockBytes; start < byteLength; start += blockBytes) {
    blocks.push({ start, byteLength: Math.min(blockBytes, byteLength - start) });
  }
  return blocks;
}

/** The aligned range that encloses a unit. */
export function paddedBytes({ offset, byteLength }: Unit): number {
  return Math.ceil(((offset % ALIGNMENT) + byteLength) / ALIGNMENT) * ALIGNMENT;
}
