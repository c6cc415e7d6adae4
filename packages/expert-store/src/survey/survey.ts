// Everything that is known about a checkpoint: its files, its identity, its checksums and its copies.

import { resolve } from "node:path";
import type { Extent } from "@k3-engine/io-scheduler";
import { openSource, type Source, type StoreLayout } from "../checkpoint/source.ts";
import { CheckpointError, listSome } from "../checkpoint-error.ts";
import { hubHashes } from "../hub/hashes.ts";
import type { HubFile } from "../hub/listing.ts";
import { LATE, within } from "../system/deadline.ts";
import { digestOf } from "../system/digest.ts";
import { messageOf } from "../system/errors.ts";
import { realPathOf } from "../system/paths.ts";
import { NewerFormatError } from "../system/stored.ts";
import { Checksums } from "./checksums.ts";
import { type CopySet, recordsOn } from "./copy-set.ts";
import { Devices } from "./devices.ts";
import { DriveSearch, stalledMessage } from "./drive-search.ts";
import { ANSWER_MS, probeFolders } from "./find-drives.ts";
import { Inventory, type Unit } from "./inventory.ts";
import { type Recognition, recognise } from "./recognition.ts";
import { CheckpointRecord, drivesFile, type RememberedDrive } from "./record.ts";
import { identityOf } from "./samples.ts";

interface SurveyOptions {
  /** The folders that the user gave. */
  drives: readonly string[];
  /** They are about to be filled, so they may hold nothing. */
  mayBeEmpty?: boolean;
  /** Otherwise a record of version 1 is saved as the present version, and so is a large index. Nothing else is written. */
  readOnly?: boolean;
  warn(message: string): void;
  /** For writers: called once the checkpoint is recognised, before anything else of its record is read. */
  claim?(record: CheckpointRecord): Promise<void>;
}

export interface Copy extends Extent {
  /** Absent for the user's own files. */
  copySet?: CopySet;
}

export class Survey {
  readonly inventory: Inventory;
  readonly devices: Devices;
  readonly copySets: CopySet[] = [];
  /** Given folders that do not answer. */
  readonly stalled = new Set<string>();
  /** The drives whose manifest could not be read. */
  readonly unreadable: string[] = [];
  /** With the paths at which they are now. */
  remembered: RememberedDrive[] = [];
  checksums: Checksums;
  recognition!: Recognition;
  /** By path, what the hub says of each file, if the checkpoint was downloaded. */
  hubFiles?: Map<string, HubFile>;

  private constructor(
    readonly folder: string,
    /** The real path of `folder`. */
    readonly home: string,
    readonly source: Source,
    layout: StoreLayout,
    private readonly options: SurveyOptions,
  ) {
    this.inventory = new Inventory(source, layout);
    this.checksums = new Checksums(this.inventory);
    this.devices = new Devices(options.warn);
  }

  static async open(folder: string, layout: StoreLayout, options: SurveyOptions): Promise<Survey> {
    const records = await CheckpointRecord.all();
    const home = await realPathOf(folder);
    const knownSources = records.flatMap((record) => record.homeAt(home)?.furtherFolders ?? []);
    const further = [...new Map([...options.drives, ...knownSources].reverse().map((f) => [resolve(f), f])).values()];
    further.reverse();
    const answers = await probeFolders(further);
    const stalled = further.filter((_, index) => answers[index] === "stalled");
    for (const path of stalled) options.warn(stalledMessage(path));
    const answering = further.filter((path) => !stalled.includes(path));

    // Those who verify and place read the headers themselves.
    const savedIndex = options.claim ? "ignore" : options.readOnly ? "read" : "write";
    const source = await openSource(folder, layout, answering, options.warn, savedIndex);
    const survey = new Survey(folder, home, source, layout, options);
    for (const path of stalled) survey.stalled.add(resolve(path));
    const given = answering.filter((path) => options.drives.includes(path));
    try {
      await survey.#addSourceDevices();
      await survey.#recognise(records, given);
      await options.claim?.(survey.record);
      await survey.readRecord();
      await survey.#findCopySets(records, given);
    } catch (error) {
      survey.devices.close();
      throw error;
    }
    return survey;
  }

  /** A digest of the hub's hashes. */
  get release(): string | undefined {
    return this.hubFiles && digestOf([...this.hubFiles.values()].map(({ hash }) => hash));
  }

  get record(): CheckpointRecord {
    return this.recognition.record;
  }

  /** The weights differ from the record's in a way that its checksums and copies cannot be trusted to cover. */
  get isChanged(): boolean {
    const { extent } = this.recognition.difference;
    return extent === "wide" || (extent === "slight" && this.checksums.missingCount > 0);
  }

  /** Slight damage leaves it as it was, since damaged bytes fail their checksums and are never used. */
  get identity(): string {
    return (this.isChanged ? undefined : this.record.identity) ?? identityOf(this.recognition.samples);
  }

  /** The checkpoint's own first. A copy set lists only units that have checksums. */
  copiesOf(unit: Unit): Copy[] {
    const copies: Copy[] = [{ path: unit.path, offset: unit.offset }, ...this.#otherCopies(unit)];
    for (const copySet of this.copySets) {
      const extent = copySet.extentOf(unit);
      if (extent) copies.push({ ...extent, copySet });
    }
    return copies;
  }

  #otherCopies({ owner }: Unit): Extent[] {
    if (typeof owner === "string") return [];
    const { layer, expert } = this.inventory.expertAt(owner);
    return this.source.otherCopies(layer, expert);
  }

  #addSourceDevices(): Promise<void> {
    const { units } = this.inventory;
    const files = [...this.source.tensors.values(), ...units, ...units.flatMap((unit) => this.#otherCopies(unit))];
    const paths = files.map(({ path }) => path);
    return this.devices.addFiles(paths, [this.folder, ...this.source.folders]);
  }

  async #recognise(records: CheckpointRecord[], given: string[]): Promise<void> {
    this.hubFiles = await this.#tolerate(hubHashes(this.home, new Set(this.inventory.units.map(({ path }) => path))));
    // The drives may come from another computer, or the state folder may be lost.
    const onDrives = await within(ANSWER_MS, recordsOn(given, records));
    this.recognition = await recognise(this, [...(onDrives === LATE ? [] : onDrives), ...records]);
    const { record, isCertain, isMigrated } = this.recognition;
    if (isCertain) record.updateHome(this.home);
    // If this fails, the next start only has to compare the weights again.
    if (isMigrated && !this.options.readOnly) await record.save().catch(() => {});
  }

  async readRecord(): Promise<void> {
    const { folder } = this.record;
    await this.#tolerate(this.record.check());
    this.checksums = (await this.#tolerate(this.record.readChecksums(this.inventory))) ?? new Checksums(this.inventory);
    this.remembered = (await this.#tolerate(drivesFile.read(folder)))?.drives ?? [];
  }

  async #findCopySets(records: CheckpointRecord[], given: string[]): Promise<void> {
    const { warn, mayBeEmpty = false } = this.options;
    const { difference, isCertain } = this.recognition;
    if (difference.extent === "wide") return;
    if (!isCertain && !this.options.claim && this.remembered.length > 0) {
      warn(
        `${this.folder} has the samples of ${this.record.facts.homes[0].folder}, but may differ from it elsewhere. ` +
          "Run `k3 verify` on it once, so that it can use the same copies.",
      );
      this.remembered = [];
    }
    const knownDrives = await this.#warnOfReplacedWeights(records);
    for (const { path } of this.remembered) knownDrives.add(path);
    const search = new DriveSearch(this, warn, (error) => this.#warnOrThrow(error));
    const visits = await search.visitAll(given, mayBeEmpty);

    const seen = new Set<string>();
    for (const { folder, real, copySet, hasManifest } of visits) {
      const isSource = real === this.home || this.source.folders.includes(folder);
      if (given.includes(folder) && !hasManifest && !isSource && !mayBeEmpty && !knownDrives.has(resolve(folder))) {
        throw new CheckpointError(
          `Expected copies or shards of ${this.folder} in ${folder}, found none. Check that the drive is mounted, ` +
            "or fill it first with `k3 place MODEL --drive DIR`.",
        );
      }
      if (!copySet || seen.has(real)) continue;
      seen.add(real);
      this.devices.add(copySet.copies.folder, copySet.device, folder);
      this.checksums.fillFrom(copySet.copies.checksums);
      copySet.copies.keepMatching(this.checksums);
      this.copySets.push(copySet.copies);
    }
    if (this.isChanged) this.copySets.length = 0;
  }

  /** For a run or a plan: what is wrong with the weights, if their samples show anything. */
  describeChange(): string | undefined {
    const { extent, paths } = this.recognition.difference;
    if (extent === "none") return undefined;
    return (
      `The weights in ${listSome(paths)} have changed since their checksums were recorded` +
      `${this.isChanged ? ", so no copies are used" : ", which counts as damage"}. ` +
      "Run `k3 verify` on the model to find all damage, or `k3 verify --reset` if you changed them on purpose."
    );
  }

  /** Returns the drives that were filled from the weights that this folder held before. */
  async #warnOfReplacedWeights(records: CheckpointRecord[]): Promise<Set<string>> {
    const earlier = records.filter((r) => r.id !== this.record.id && r.hasChecksums && r.homeAt(this.home));
    if (this.record.hasChecksums || earlier.length === 0) return new Set();
    const lists = await Promise.all(earlier.map((record) => drivesFile.read(record.folder).catch(() => undefined)));
    const stale = new Set(lists.flatMap((list) => list?.drives.map(({ path }) => path) ?? []));
    const copies = `The copies in ${[...stale].join(" and ")} are stale and not used: run \`k3 place\` again.`;
    this.options.warn(
      `${this.folder} holds other weights than when its checksums were recorded. ` +
        (stale.size > 0 ? copies : "Those checksums are not used."),
    );
    return stale;
  }

  #tolerate<T>(read: Promise<T>): Promise<T | undefined> {
    return read.catch((error) => void this.#warnOrThrow(error));
  }

  /** A file that cannot be read is done without. A writer stops at a newer one, which it would destroy. */
  #warnOrThrow(error: unknown): void {
    if (error instanceof NewerFormatError && this.options.claim) throw error;
    this.options.warn(messageOf(error));
  }
}
