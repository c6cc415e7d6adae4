// Visits the given and the remembered drives, follows those that have moved, and reads their manifests.
import { resolve } from "node:path";
import { deviceOf } from "@k3-engine/io-scheduler";
import { LATE, within } from "../system/deadline.ts";
import { realPathOf } from "../system/paths.ts";
import type { Checksums } from "./checksums.ts";
import { CopySet, idsOn, markerFile } from "./copy-set.ts";
import { ANSWER_MS, findMoved, probeFolders } from "./find-drives.ts";
import type { Inventory, Unit } from "./inventory.ts";
import type { CheckpointRecord, RememberedDrive } from "./record.ts";
import { TIED_HEAD } from "./version-1.ts";

/** The part of a survey that the search reads. It updates the last three. */
interface Known {
  readonly record: CheckpointRecord;
  readonly inventory: Inventory;
  readonly checksums: Checksums;
  readonly remembered: RememberedDrive[];
  readonly stalled: Set<string>;
  readonly unreadable: string[];
}

interface Visit {
  folder: string;
  real: string;
  marker: string | undefined;
  /** Readable or not. */
  hasManifest: boolean;
  copySet?: { copies: CopySet; device: string };
}

export class DriveSearch {
  constructor(
    private readonly known: Known,
    private readonly warn: (message: string) => void,
    private readonly onUnreadable: (error: unknown) => void,
  ) {}

  /** The folders that answer, the given ones first. With `mayBeEmpty`, a given one without copies is not missed. */
  async visitAll(given: readonly string[], mayBeEmpty: boolean): Promise<Visit[]> {
    const isGiven = (path: string): boolean => given.some((folder) => resolve(folder) === path);
    const [ofGiven, ofRemembered] = await Promise.all([
      Promise.all(given.map((folder) => this.#visit(folder))),
      Promise.all(
        this.known.remembered.map(({ path }) =>
          isGiven(path) || this.known.stalled.has(path) ? LATE : this.#probeAndVisit(path),
        ),
      ),
    ]);
    const visits = [...ofGiven, ...ofRemembered].filter((visit) => visit !== LATE);

    for (const drive of this.known.remembered) {
      const atPath = visits.find(({ folder }) => resolve(folder) === drive.path);
      if (!atPath) continue;
      let visit = visits.find(({ marker }) => marker === drive.marker) ?? (atPath.hasManifest ? atPath : undefined);
      if (!visit) {
        const moved = await findMoved(drive);
        const found = moved === undefined ? LATE : await this.#visit(moved);
        if (found !== LATE) visits.push(found);
        visit = found === LATE ? undefined : found;
      }
      if (visit) drive.path = resolve(visit.folder);
      if (visit?.hasManifest || (mayBeEmpty && isGiven(drive.path))) continue;
      this.warn(
        `The drive ${drive.path} is absent, or no longer holds this model's copies. Going on without it. ` +
          "Connect it, or drop it with `k3 place --forget`.",
      );
    }

    return visits;
  }

  async #probeAndVisit(folder: string): Promise<Visit | typeof LATE> {
    return (await probeFolders([folder]))[0] === "stalled" ? this.#giveUp(folder) : this.#visit(folder);
  }

  async #visit(folder: string): Promise<Visit | typeof LATE> {
    const look = async (): Promise<Visit> => {
      const marker = await markerFile.read(folder).catch(() => undefined);
      const visit = { folder, real: await realPathOf(folder), marker: marker?.id, hasManifest: true };
      try {
        const copies = await this.#copySetIn(folder);
        if (!copies) return { ...visit, hasManifest: false };
        return { ...visit, copySet: { copies, device: await deviceOf(folder) } };
      } catch (error) {
        this.known.unreadable.push(folder);
        this.onUnreadable(error);
        return visit;
      }
    };
    const visit = await within(ANSWER_MS, look());
    return visit === LATE ? this.#giveUp(folder) : visit;
  }

  /** Copies that another computer or version 1 made may lie under another id. Their checksums then vouch for them. */
  async #copySetIn(folder: string): Promise<CopySet | undefined> {
    const { record, inventory, checksums } = this.known;
    const own = await CopySet.read(folder, record.id, inventory);
    if (own) return own;
    const isVouchedFor = (unit: Unit, other: CopySet): boolean =>
      other.checksums.agree(checksums, unit) || (other.isOutdated && unit.owner === TIED_HEAD);
    for (const id of await idsOn(folder)) {
      const other = await CopySet.read(folder, id, inventory).catch(() => undefined);
      if (other && inventory.units.every((unit) => isVouchedFor(unit, other))) return other;
    }
    return undefined;
  }

  #giveUp(folder: string): typeof LATE {
    this.known.stalled.add(resolve(folder));
    this.warn(stalledMessage(folder));
    return LATE;
  }
}

export function stalledMessage(folder: string): string {
  return `The drive ${folder} has stalled: it gave no answer in ${ANSWER_MS / 1000} s. Going on without it.`;
}
