import { crc32c } from "../crc32c.ts";
import type { Pool } from "../memory/lease.ts";
import type { Attempt, Copy, Piece } from "./attempt.ts";
import { TICK_MS } from "./lane.ts";
import { type Priority, ReadError, type ReadOptions, type ReadRequest } from "./request.ts";

/** A replica with this many strikes is not tried again for this read. */
const MAX_STRIKES = 3;
/** How long a read waits for a stalled drive that has its only copy. A sleeping disk wakes within this. */
const ONLY_COPY_TICKS = 120;

export type Outcome = { lease: Attempt["lease"] } | { error: unknown };

/** One request on its way: which copies it may still use, and what to do when one fails. */
export class Read {
  attempt?: Attempt;
  outcome?: Outcome;
  onOutcome?: (outcome: Outcome) => void;
  onPiece: ReadOptions["onPiece"];
  /** Set for a read into the caller's memory, which is its only buffer. */
  ownPool?: Pool;
  /** The pieces of an attempt that came from several copies and had the wrong checksum. */
  #suspects: readonly Piece[] = [];

  constructor(
    readonly id: number,
    readonly request: Omit<ReadRequest, "replicas">,
    private readonly allCopies: readonly Copy[],
    public priority: Priority,
    public demandedMs: number,
    private readonly onBadCopy: (read: Read, piece: Piece, error: Error) => void,
  ) {}

  get uncutBytes(): number {
    return this.attempt?.uncutBytes ?? this.request.byteLength;
  }

  /** The copies to read from now, one a drive: the healthy ones, or else those that have failed least. */
  copies(nowMs: number): Copy[] {
    const left = this.allCopies.filter(({ strikes }) => strikes < MAX_STRIKES);
    if (this.priority === "probe") return left;
    let copies = left.filter(
      ({ lane, replica, strikes }) => strikes === 0 && lane.health.isFitFor(replica.path, nowMs),
    );
    if (copies.length === 0) {
      const answering = left.filter(({ lane }) => lane.health.state !== "stalled");
      const fewest = Math.min(...answering.map(({ strikes }) => strikes));
      copies = answering.filter(({ strikes }) => strikes === fewest);
    }
    if (this.#suspects.length > 0 && copies.length > 1) {
      // To find out which copy is wrong, each attempt keeps to one.
      const [begun] = [...(this.attempt?.landed ?? []), ...(this.attempt?.flying ?? [])];
      return [begun && copies.includes(begun.copy) ? begun.copy : copies[0]];
    }
    return copies.filter((copy, i) => copies.findIndex(({ lane }) => lane === copy.lane) === i);
  }

  /** A piece could not be read. Its range is open again. */
  fail(piece: Piece, error: Error): void {
    this.#strike(piece.copy, this.priority === "probe" ? MAX_STRIKES : 1, error);
    this.onBadCopy(this, piece, error);
  }

  /** Checks a complete attempt. If it is wrong, the read starts again. */
  verify(attempt: Attempt): boolean {
    const { checksum } = this.request;
    if (checksum === undefined) return true;
    if (attempt.checksum() === checksum) {
      const wrong = this.#suspects.filter((piece) => piece.crc !== crc32c(attempt.bytesOf(piece)));
      for (const piece of new Map(wrong.map((piece) => [piece.copy, piece])).values()) this.#blame(piece);
      return true;
    }
    const [first] = attempt.landed;
    if (attempt.landed.every(({ copy }) => copy === first.copy)) this.#blame(first);
    else this.#suspects = attempt.landed;
    this.restart();
    return false;
  }

  /** Leaves pieces that have stalled behind, as soon as there is another copy to turn to. */
  abandonStalls(nowMs: number): void {
    const stalled = [...(this.attempt?.flying ?? [])].filter((piece) => piece.copy.lane.lost.has(piece));
    if (stalled.length === 0 || this.ownPool) return;
    const isOverdue = ({ copy, startTick }: Piece): boolean => copy.lane.ticks - startTick > ONLY_COPY_TICKS;
    const giveUp = this.priority === "probe" || stalled.some(isOverdue);
    if (!giveUp && this.copies(nowMs).every(({ lane }) => stalled.some(({ copy }) => copy.lane === lane))) return;
    for (const copy of new Set(stalled.map((piece) => piece.copy))) {
      this.#strike(copy, giveUp ? MAX_STRIKES : 1, stallError(copy));
    }
    this.restart();
  }

  /** The error to end with, once every copy has failed or has been silent for too long. */
  finalError(): ReadError | undefined {
    if (this.uncutBytes === 0) return undefined;
    const isSilent = ({ lane }: Copy): boolean =>
      lane.health.state === "stalled" && lane.ticks - lane.answeredTick > ONLY_COPY_TICKS && this.priority !== "probe";
    if (!this.allCopies.every((copy) => copy.strikes >= MAX_STRIKES || isSilent(copy))) return undefined;
    return new ReadError(
      this.allCopies.map((copy) => ({ replica: copy.replica, error: copy.error ?? stallError(copy) })),
    );
  }

  restart(): void {
    this.attempt?.abandon();
    this.attempt = undefined;
  }

  /** Wrong bytes may come from the cable rather than the disk, so a copy gets a second try after the others. */
  #blame(piece: Piece): void {
    const { path, offset } = piece.copy.replica;
    const message = `The ${this.request.byteLength} bytes at offset ${offset} of ${path} do not match their checksum.`;
    const error = Object.assign(new Error(message), { code: "ECHECKSUM", path });
    this.#strike(piece.copy, this.priority === "probe" ? MAX_STRIKES : 2, error);
    this.onBadCopy(this, piece, error);
  }

  #strike(copy: Copy, strikes: number, error: Error): void {
    copy.strikes += strikes;
    copy.error = error;
  }
}

function stallError({ replica: { path }, lane }: Copy): Error {
  const seconds = Math.round(((lane.ticks - lane.answeredTick) * TICK_MS) / 1000);
  const message = `A read of ${path} has stalled; the drive last answered ${seconds} s ago.`;
  return Object.assign(new Error(message), { code: "ESTALLED", path });
}
