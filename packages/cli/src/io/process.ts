// The ways a command ends other than by success or plain failure.
import { closeSync } from "node:fs";
import { constants } from "node:os";

/** The command line is wrong: exit status 2. */
export class UsageError extends Error {}

export class Interrupted extends Error {
  readonly exitStatus: number;

  constructor(signal: NodeJS.Signals) {
    super("Interrupted.");
    this.exitStatus = 128 + constants.signals[signal];
  }
}

/** Aborts on Ctrl-C or SIGTERM, so that the command can clean up. A second Ctrl-C ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    process.once(signal, () => controller.abort(new Interrupted(signal)));
  }
  return controller.signal;
}

/**
 * Ends the process without waiting for reads. The kernel holds a process whose read has stalled until the drive
 * answers, so its pipes are closed first: whoever reads them sees the end of the output at once.
 */
export async function exit(): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) await new Promise((flushed) => stream.write("", flushed));
  process.on("exit", () => {
    for (const stream of [process.stdout, process.stderr]) if (!stream.isTTY) closeSync(stream.fd);
  });
  process.exit();
}
