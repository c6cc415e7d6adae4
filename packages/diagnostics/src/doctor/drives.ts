// What each folder's drive delivers, and what is wrong with it.
import { existsSync } from "node:fs";
import { realpath, statfs } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { ExaminedDrive } from "@k3-engine/expert-store/internal";
import { BufferPool, deviceOf } from "@k3-engine/io-scheduler";
import { saturation } from "../drives/rates.ts";
import { ScratchDrive } from "../drives/scratch.ts";
import { examineFileSystem, rateTraps } from "./traps.ts";

type Reading = Pick<DriveFacts, "bytesPerSecond" | "measuredOn" | "whyNotMeasured" | "ioMode">;

export interface DriveFacts {
  readonly path: string;
  /** `model`: a run reads it. `download`: it would take the weights. `empty`: it holds nothing of this model. */
  readonly role: "model" | "download" | "empty" | "trunkCopy";
  /** An earlier folder on the same device. This one then adds neither speed nor space. */
  readonly sameDeviceAs?: string;
  readonly freeBytes: number;
  readonly fileSystem?: string;
  readonly bytesPerSecond?: number;
  readonly measuredOn?: "the model's files" | "a scratch file";
  readonly whyNotMeasured?: string;
  readonly ioMode?: "direct" | "fallback";
  readonly holding?: Pick<ExaminedDrive, "share" | "soleShare" | "holdsTrunk">;
  readonly traps: readonly string[];
}

const SCRATCH_EXPERTS = 8;
/** Smaller reads measure a drive's latency, which says nothing of its link. */
const LARGE_READ_BYTES = 2 ** 20;

export function nearestExisting(path: string): string {
  return existsSync(path) ? resolve(path) : nearestExisting(dirname(resolve(path)));
}

/** Measures each device once. */
export class DriveList {
  readonly drives: DriveFacts[] = [];
  readonly #byDevice = new Map<string, DriveFacts>();

  /** No scratch file goes in `checkpoint`. */
  constructor(
    private readonly checkpoint: string | undefined,
    private readonly signal?: AbortSignal,
    private readonly mayWrite = true,
  ) {}

  async addExamined({ path, bytesPerSecond, fallback, ...holding }: ExaminedDrive, readBytes: number): Promise<void> {
    const reading: Reading =
      bytesPerSecond === undefined
        ? { whyNotMeasured: "Its files gave no answer. Check the drive, and run `k3 verify`." }
        : { bytesPerSecond, measuredOn: "the model's files", ioMode: fallback ? "fallback" : "direct" };
    const place = await placeOf(path);
    const traps = [...place.traps, ...(readBytes >= LARGE_READ_BYTES ? rateTraps(bytesPerSecond) : [])];
    if (fallback) traps.push(fallback);
    const facts: DriveFacts = { path, role: "model", ...place, ...reading, holding, traps };
    this.drives.push(facts);
    const device = await deviceOf(path);
    if (!this.#byDevice.has(device)) this.#byDevice.set(device, facts);
  }

  /** `path` need not exist yet. */
  async addFolder(path: string, role: DriveFacts["role"]): Promise<DriveFacts> {
    const existing = nearestExisting(path);
    const device = await deviceOf(existing);
    const twin = this.#byDevice.get(device);
    const place = await placeOf(existing);
    let facts: DriveFacts;
    if (twin) {
      facts = { path, role, ...place, sameDeviceAs: twin.path, bytesPerSecond: twin.bytesPerSecond, traps: [] };
    } else {
      const reading = await this.#measure(existing);
      facts = { path, role, ...place, ...reading, traps: [...place.traps, ...rateTraps(reading.bytesPerSecond)] };
      this.#byDevice.set(device, facts);
    }
    this.drives.push(facts);
    return facts;
  }

  async #measure(folder: string): Promise<Reading> {
    if (!this.mayWrite) return { whyNotMeasured: "That would take a scratch file." };
    const isInCheckpoint =
      this.checkpoint && join(await realpath(folder), "/").startsWith(join(await realpath(this.checkpoint), "/"));
    if (isInCheckpoint)
      return { whyNotMeasured: "A scratch file would lie in the checkpoint. Name a folder beside it." };
    let pool: BufferPool | undefined;
    try {
      pool = new BufferPool();
      using drive = new ScratchDrive(folder);
      await drive.write(SCRATCH_EXPERTS, this.signal);
      const { measures } = await saturation(folder, [drive], [drive], pool, this.signal).run();
      return { ...measures, measuredOn: "a scratch file", ioMode: drive.direct ? "direct" : "fallback" };
    } catch (error) {
      this.signal?.throwIfAborted();
      // The benchmark's remedy is an option that `diagnose` does not have.
      return { whyNotMeasured: (error as Error).message.replace(" Lower `size`.", "") };
    } finally {
      pool?.close();
    }
  }
}

async function placeOf(folder: string): Promise<Pick<DriveFacts, "freeBytes" | "fileSystem" | "traps">> {
  const { bavail, bsize } = await statfs(folder);
  return { freeBytes: bavail * bsize, ...(await examineFileSystem(await realpath(folder))) };
}
