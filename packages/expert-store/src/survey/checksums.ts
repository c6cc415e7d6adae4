import { crc32c } from "@k3-engine/io-scheduler";
import { z } from "zod";
import { rowsOf, type Unit } from "./inventory.ts";

export interface StoredChecksums {
  /** Base64 of five bytes each: 1 if it is known, then the little-endian CRC-32C. */
  crc32c: string;
}

export const storedChecksums: z.ZodType<StoredChecksums> = z.object({ crc32c: z.string() });

const ENTRY_BYTES = 5;

/** The CRC-32C of every expert, table row and stretch of the trunk, as far as they are known. */
export class Checksums {
  readonly #entries: Buffer;

  constructor(readonly count: number) {
    this.#entries = Buffer.alloc(count * ENTRY_BYTES);
  }

  /** Undefined unless they are those of `units`, which have their places among `count`. */
  static decode(stored: StoredChecksums, units: readonly Unit[], count: number): Checksums | undefined {
    const entries = Buffer.from(stored.crc32c, "base64");
    const checksums = new Checksums(count);
    let start = 0;
    for (const unit of units) {
      const end = start + rowsOf(unit) * ENTRY_BYTES;
      checksums.#entries.set(entries.subarray(start, end), unit.firstChecksum * ENTRY_BYTES);
      start = end;
    }
    return start === entries.length ? checksums : undefined;
  }

  encode(): StoredChecksums {
    return { crc32c: this.#entries.toString("base64") };
  }

  get missingCount(): number {
    let missing = 0;
    for (let index = 0; index < this.count; index++) if (!this.#entries[index * ENTRY_BYTES]) missing++;
    return missing;
  }

  get(index: number): number | undefined {
    return this.#entries[index * ENTRY_BYTES] ? this.#entries.readUInt32LE(index * ENTRY_BYTES + 1) : undefined;
  }

  /** A unit's rows are recorded together. */
  has(unit: Unit): boolean {
    return this.get(unit.firstChecksum) !== undefined;
  }

  record(unit: Unit, bytes: Uint8Array): void {
    for (let row = 0; row < rowsOf(unit); row++) this.#set(unit.firstChecksum + row, checksumOfRow(unit, bytes, row));
  }

  matches(unit: Unit, bytes: Uint8Array): boolean {
    return everyRow(unit, (row) => this.get(unit.firstChecksum + row) === checksumOfRow(unit, bytes, row));
  }

  /** Whether both know the unit, and know the same. */
  agree(other: Checksums, unit: Unit): boolean {
    const first = unit.firstChecksum;
    return this.has(unit) && everyRow(unit, (row) => this.get(first + row) === other.get(first + row));
  }

  /** Whether this knows all that `other` does, and the same. */
  includes(other: Checksums): boolean {
    for (let index = 0; index < this.count; index++) {
      if ((other.get(index) ?? this.get(index)) !== this.get(index)) return false;
    }
    return true;
  }

  /** Takes over those that are not known here. */
  fillFrom(other: Checksums): void {
    for (let index = 0; index < this.count; index++) {
      const value = this.get(index) === undefined ? other.get(index) : undefined;
      if (value !== undefined) this.#set(index, value);
    }
  }

  #set(index: number, value: number): void {
    this.#entries[index * ENTRY_BYTES] = 1;
    this.#entries.writeUInt32LE(value, index * ENTRY_BYTES + 1);
  }
}

function checksumOfRow({ rowBytes }: Unit, bytes: Uint8Array, row: number): number {
  return crc32c(bytes.subarray(row * rowBytes, (row + 1) * rowBytes));
}

function everyRow(unit: Unit, test: (row: number) => boolean): boolean {
  for (let row = 0; row < rowsOf(unit); row++) if (!test(row)) return false;
  return true;
}
