// How often each expert was asked for, summed over runs. Placement copies the hot ones first.
import { z } from "zod";
import { within } from "../system/deadline.ts";
import { messageOf } from "../system/errors.ts";
import { lock } from "../system/lock.ts";
import { NewerFormatError, StoredFile } from "../system/stored.ts";
import { type CheckpointRecord, recordFolder } from "./record.ts";

const MERGE_EVERY_MS = 5 * 60_000;
/** The state folder may lie on the very drive that has stalled. */
const CLOSE_WAIT_MS = 1500;

interface UseOwner {
  readonly record: CheckpointRecord;
  readonly formerIdentity: string | undefined;
}

export const useFile: StoredFile<{ counts: number[] }> = new StoredFile(
  "use.json",
  z.object({ counts: z.array(z.int().min(0)) }),
  "The use of experts is counted again from zero.",
);

/** By expert index. Until there are counts, those under the weights' former name serve. Throws for a newer format. */
export async function readUse(
  { record, formerIdentity }: UseOwner,
  expertCount: number,
  warn: (message: string) => void,
): Promise<number[]> {
  const read = async (): Promise<{ counts: number[] } | undefined> =>
    (await useFile.read(record.folder)) ?? (formerIdentity ? useFile.read(recordFolder(formerIdentity)) : undefined);
  const stored = await read().catch((error) => {
    if (error instanceof NewerFormatError) throw error;
    warn(messageOf(error));
  });
  return stored?.counts.length === expertCount ? stored.counts : new Array(expertCount).fill(0);
}

export class UseRecorder {
  readonly #unsaved: Uint32Array;
  readonly #timer = setInterval(() => this.#merge(), MERGE_EVERY_MS).unref();
  #merging = Promise.resolve();
  #hasWarned = false;

  constructor(
    private readonly owner: UseOwner,
    expertCount: number,
    private readonly warn: (message: string) => void,
  ) {
    this.#unsaved = new Uint32Array(expertCount);
  }

  count(expertIndex: number): void {
    this.#unsaved[expertIndex]++;
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await within(CLOSE_WAIT_MS, this.#merge());
  }

  #merge(): Promise<void> {
    this.#merging = this.#merging
      .then(() => this.#save())
      .catch((error) => {
        if (!this.#hasWarned) this.warn(`Cannot record which experts were used, for \`k3 place\`: ${messageOf(error)}`);
        this.#hasWarned = true;
      });
    return this.#merging;
  }

  async #save(): Promise<void> {
    const added = this.#unsaved.slice();
    if (!added.some(Boolean)) return;
    const { record } = this.owner;
    await record.saveIfNew();
    await using _ = await lock(record.folder, "use");
    const counts = await readUse(this.owner, added.length, this.warn);
    await useFile.write(record.folder, { counts: counts.map((count, index) => count + added[index]) });
    for (const [index, count] of added.entries()) this.#unsaved[index] -= count;
  }
}
