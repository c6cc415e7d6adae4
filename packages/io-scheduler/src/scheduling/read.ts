import { crc32c } from "../crc32c.ts";
import type { Lease } from "../memory/buffer-pool.ts";
import type { Attempt, Home, Piece } from "./attempt.ts";
import { TICK_MS } from "./lane.ts";
import { type Priority, ReadError, type ReadRequest } from "./request.ts";

/** A replica with this many strikes is not tried again for this read. */
const MAX_STRIKES = 3;
/** How long a read waits for a stalled drive that has its only copy. A sleeping disk wakes within this. */
const PATIENCE_TICKS = 120;

export type Outcome = { lease: Lease } | { error: unknown };

/** One request on its way: which copies it may still use, and what to do when one lets it down. */
export class Read {
  attempt?: Attempt;
  outcome?: Outcome;
  onOutcome?: (outcome: Outcome) => void;
  /** The pieces of an attempt that came from several copies and had the wrong checksum. */
  #suspects: readonly Piece[] = [];

  constructor(
    readonly id: number,
    readonly request: ReadRequest,
    private readonly allHomes: readonly Home[],
    public priority: Priority,
    public demandedMs: number,
    private readonly onBadCopy: (read: Read, piece: Piece, error: Error) => void,
  ) {}

  get uncutBytes(): number {
    return this.attempt?.uncutBytes ?? this.request.byteLength;
  }

  /** The copies to read from now, one a drive: the healthy ones, or else those that have failed least. */
  homes(nowMs: number): Home[] {
    const left = this.allHomes.filter(({ strikes }) => strikes < MAX_STRIKES);
    if (this.priority === "probe") return left;
    let homes = left.filter(({ lane, replica, strikes }) => strikes === 0 && lane.health.isFitFor(replica.path, nowMs));
    if (homes.length === 0) {
      const answering = left.filter(({ lane }) => lane.health.state !== "stalled");
      const fewest = Math.min(...answering.map(({ strikes }) => strikes));
      homes = answering.filter(({ strikes }) => strikes === fewest);
    }
    if (this.#suspects.length > 0 && homes.length > 1) {
      // To find out which copy is wrong, each attempt keeps to one.
      const [begun] = [...(this.attempt?.landed ?? []), ...(this.attempt?.flying ?? [])];
      return [begun && homes.includes(begun.home) ? begun.home : homes[0]];
    }
    return homes.filter((home, i) => homes.findIndex(({ lane }) => lane === home.lane) === i);
  }

  /** A piece could not be read. Its range is open again. */
  fail(piece: Piece, error: Error): void {
    this.#strike(piece.home, this.priority === "probe" ? MAX_STRIKES : 1, error);
    this.onBadCopy(this, piece, error);
  }

  /** Checks a complete attempt. If it is wrong, the read starts again. */
  verify(attempt: Attempt): boolean {
    const { checksum } = this.request;
    if (checksum === undefined) return true;
    if (attempt.checksum() === checksum) {
      const wrong = this.#suspects.filter((piece) => piece.crc !== crc32c(attempt.bytesOf(piece)));
      for (const piece of new Map(wrong.map((piece) => [piece.home, piece])).values()) this.#blame(piece);
      return true;
    }
    const [first] = attempt.landed;
    if (attempt.landed.every(({ home }) => home === first.home)) this.#blame(first);
    else this.#suspects = attempt.landed;
    this.restart();
    return false;
  }

  /** Leaves pieces that have stalled behind, as soon as there is another copy to turn to. */
  escapeStalls(nowMs: number): void {
    const stalled = [...(this.attempt?.flying ?? [])].filter((piece) => piece.home.lane.lost.has(piece));
    if (stalled.length === 0) return;
    const isHopeless = ({ home, startTick }: Piece): boolean => home.lane.ticks - startTick > PATIENCE_TICKS;
    const giveUp = this.priority === "probe" || stalled.some(isHopeless);
    if (!giveUp && this.homes(nowMs).every(({ lane }) => stalled.some(({ home }) => home.lane === lane))) return;
    for (const home of new Set(stalled.map((piece) => piece.home))) {
      this.#strike(home, giveUp ? MAX_STRIKES : 1, stallError(home));
    }
    this.restart();
  }

  /** The error to end with, once every copy has failed or has been silent for too long. */
  defeat(): ReadError | undefined {
    if (this.uncutBytes === 0) return undefined;
    const isSilent = ({ lane }: Home): boolean =>
      lane.health.state === "stalled" && lane.ticks - lane.heardTick > PATIENCE_TICKS && this.priority !== "probe";
    if (!this.allHomes.every((home) => home.strikes >= MAX_STRIKES || isSilent(home))) return undefined;
    return new ReadError(
      this.allHomes.map((home) => ({ replica: home.replica, error: home.error ?? stallError(home) })),
    );
  }

  restart(): void {
    this.attempt?.abandon();
    this.attempt = undefined;
  }

  /** Wrong bytes may come from the cable rather than the disk, so a copy gets a second try after the others. */
  #blame(piece: Piece): void {
    const { path, offset } = piece.home.replica;
    const message = `The ${this.request.byteLength} bytes at offset ${offset} of ${path} do not match their checksum.`;
    const error = Object.assign(new Error(message), { code: "ECHECKSUM", path });
    this.#strike(piece.home, this.priority === "probe" ? MAX_STRIKES : 2, error);
    this.onBadCopy(this, piece, error);
  }

  #strike(home: Home, strikes: number, error: Error): void {
    home.strikes += strikes;
    home.error = error;
  }
}

function stallError({ replica: { path }, lane }: Home): Error {
  const seconds = Math.round(((lane.ticks - lane.heardTick) * TICK_MS) / 1000);
  const message = `A read of ${path} has stalled; the drive last answered ${seconds} s ago.`;
  return Object.assign(new Error(message), { code: "ESTALLED", path });
}
