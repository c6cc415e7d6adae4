import { mkdir } from "node:fs/promises";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { digestOf, StoredFile, userFolder } from "@k3-engine/expert-store/internal";
import { z } from "zod";

const MOST_RUNS = 200;

export interface RunName {
  readonly input: string;
  readonly fingerprint?: string;
  readonly settings?: string;
}

const amount = z.number().min(0).max(1e12);
const runSchema = z.object({
  /** A digest of the host, the model and the settings. */
  machine: z.string(),
  /** A digest of the input's path. */
  input: z.string(),
  pace: z.object({ loadSeconds: amount, tokenSeconds: amount, promptTokens: amount, promptSeconds: amount }),
  /** The mean of the batch's answers. */
  replyTokens: amount.optional(),
});
type Run = z.infer<typeof runSchema>;

export const historyFile = new StoredFile(
  "batches.json",
  z.object({ runs: z.array(runSchema) }),
  "Delete it. It only serves to tell how long a batch will take.",
);

function keysOf({ input, fingerprint, settings }: RunName): Pick<Run, "machine" | "input"> {
  return { machine: digestOf([hostname(), fingerprint, settings]), input: digestOf([fingerprint, resolve(input)]) };
}

/** The pace of the latest run with this model and these settings, and the replies of the latest with this input. */
export async function recallRuns(name: RunName): Promise<Partial<Pick<Run, "pace" | "replyTokens">>> {
  const { machine, input } = keysOf(name);
  const runs = (await historyFile.read(userFolder("state")).catch(() => undefined))?.runs ?? [];
  const same = runs.filter((run) => run.machine === machine);
  return {
    pace: (same.findLast((run) => run.input === input) ?? same.at(-1))?.pace,
    replyTokens: runs.findLast((run) => run.input === input && run.replyTokens)?.replyTokens,
  };
}

/** Never fails, since a batch's result does not depend on it. */
export async function recordRun(name: RunName, run: Pick<Run, "pace" | "replyTokens">): Promise<void> {
  const folder = userFolder("state");
  try {
    const { runs = [] } = (await historyFile.readUnlessDamaged(folder)) ?? {};
    await mkdir(folder, { recursive: true });
    await historyFile.write(folder, { runs: [...runs, { ...keysOf(name), ...run }].slice(-MOST_RUNS) });
  } catch {}
}
