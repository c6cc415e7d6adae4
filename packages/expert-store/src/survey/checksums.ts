import { join } from "node:path";
import { crc32c, crc32cCombine } from "@k3-engine/io-scheduler";
import { damagedError, expectVersion, readStored, writeAtomically } from "../system/stored.ts";
import { blocksOf, type Inventory, type Unit } from "./inventory.ts";

export const CHECKSUMS_FILE = "checksums.bin";
const MAGIC = "k3-checksums";
const VERSION = 2;
/** The magic, the version, and the CRC-32C of the rest. */
const HEADER_BYTES = MAGIC.length + 8;
const REMEDY = "Run `k3 verify` on the model to record its checksums again, and `k3 place` if the file is on a drive.";

/** The CRC-32C of every block of every unit, as far as they are known. It lies in memory as it does in its file. */
export class Checksums {
  isSaved = true;
  /** A little-endian word for each block. */
  readonly #values: Buffer;
  /** A byte for each unit: 1 if its blocks' checksums are known. */
  readonly #known: Buffer;

  constructor(
    private readonly inventory: Inventory,
    private readonly bytes: Buffer = Buffer.alloc(Checksums.fileBytes(inventory)),
  ) {
    this.#values = bytes.subarray(HEADER_BYTES, HEADER_BYTES + 4 * inventory.blockCount);
    this.#known = bytes.subarray(HEADER_BYTES + 4 * inventory.blockCount);
  }

  static fileBytes({ blockCount, units }: Inventory): number {
    return HEADER_BYTES + 4 * blockCount + units.length;
  }

  /** Undefined if the folder has none. */
  static async read(folder: string, inventory: Inventory): Promise<Checksums | undefined> {
    const path = join(folder, CHECKSUMS_FILE);
    const expectedBytes = Checksums.fileBytes(inventory);
    const bytes = await readStored(path, REMEDY, expectedBytes);
    if (!bytes) return undefined;
    if (bytes.length >= HEADER_BYTES && bytes.toString("latin1", 0, MAGIC.length) === MAGIC) {
      expectVersion(path, VERSION, bytes.readUInt32LE(MAGIC.length));
      const isWhole = bytes.readUInt32LE(HEADER_BYTES - 4) === crc32c(bytes.subarray(HEADER_BYTES));
      if (isWhole && bytes.length === expectedBytes) return new Checksums(inventory, bytes);
    }
    throw damagedError(path, "it fails its checksum, or is another model's", REMEDY);
  }

  write(folder: string): Promise<void> {
    const file = Buffer.from(this.bytes);
    file.write(MAGIC, "latin1");
    file.writeUInt32LE(VERSION, MAGIC.length);
    file.writeUInt32LE(crc32c(file.subarray(HEADER_BYTES)), HEADER_BYTES - 4);
    return writeAtomically(join(folder, CHECKSUMS_FILE), file);
  }

  /** In units. */
  get missingCount(): number {
    return this.#known.reduce((missing, isKnown) => missing + (isKnown ? 0 : 1), 0);
  }

  /** For a digest. */
  toJSON(): string {
    return this.#values.toString("base64");
  }

  has(unit: Unit): boolean {
    return this.#known[unit.index] !== 0;
  }

  get(unit: Unit, block = 0): number | undefined {
    return this.has(unit) ? this.#values.readUInt32LE(4 * (unit.firstBlock + block)) : undefined;
  }

  /** Of `count` blocks as one run of bytes. */
  ofBlocks(unit: Unit, first: number, count: number): number | undefined {
    let value = this.get(unit, first);
    for (let block = first + 1; value !== undefined && block < first + count; block++) {
      const byteLength = Math.min(unit.blockBytes, unit.byteLength - block * unit.blockBytes);
      value = crc32cCombine(value, this.get(unit, block) as number, byteLength);
    }
    return value;
  }

  set(unit: Unit, checksums: readonly number[]): void {
    for (const [block, value] of checksums.entries()) this.#values.writeUInt32LE(value, 4 * (unit.firstBlock + block));
    this.#known[unit.index] = 1;
    this.isSaved = false;
  }

  record(unit: Unit, bytes: Uint8Array): void {
    this.set(unit, checksumsOf(unit, bytes));
  }

  matches(unit: Unit, bytes: Uint8Array): boolean {
    return checksumsOf(unit, bytes).every((value, block) => value === this.get(unit, block));
  }

  /** Whether both know the unit, and know the same. */
  agree(other: Checksums, unit: Unit): boolean {
    return this.has(unit) && blocksOf(unit).every((_, block) => this.get(unit, block) === other.get(unit, block));
  }

  /** Takes over those that are not known here. */
  fillFrom(other: Checksums): void {
    for (const unit of this.inventory.units.filter((unit) => !this.has(unit) && other.has(unit))) {
      const values = blocksOf(unit).map((_, block) => other.get(unit, block) as number);
      this.set(unit, values);
    }
  }
}

function checksumsOf(unit: Unit, bytes: Uint8Array): number[] {
  return blocksOf(unit).map(({ start, byteLength }) => crc32c(bytes.subarray(start, start + byteLength)));
}
