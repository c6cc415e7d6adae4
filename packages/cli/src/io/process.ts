// How a command ends, and what must not end it.
import { closeSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import type { Writable } from "node:stream";
import { isatty } from "node:tty";
import type { BatchSummary } from "@k3-engine/server";

/** The command line is wrong: exit status 2. */
export class UsageError extends Error {}

export class Interrupted extends Error {
  readonly exitStatus: number;

  constructor(signal: NodeJS.Signals) {
    super("Interrupted.");
    this.exitStatus = 128 + constants.signals[signal];
  }
}

/** Node forgets that nohup has asked it to ignore SIGHUP. What shows is that no output goes to a terminal. */
const usesTerminal = isatty(1) || isatty(2);
const hadTerminalInput = isatty(0);

/** What is known of the command's end, for whoever is to be told of it. */
export const ending: { message?: string; summary?: BatchSummary; hasLostStderr?: boolean } = {};

/** Makes the work outlive its terminal and its log, and makes lost output a failure. It holds for every command. */
export function guardStandardStreams(): void {
  if (!usesTerminal) process.on("SIGHUP", () => {});
  process.stderr.on("error", () => (ending.hasLostStderr = true));
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    // A reader that has had enough, such as `head`, is no failure.
    if (error.code === "EPIPE") return;
    console.error(`k3: Cannot write the output (${error.message}). Check where it goes.`);
    exitAtOnce(1);
  });
  const stdout: Writable = process.stdout;
  if (stdout instanceof Socket) return;
  // Node's stream for a file takes a short write for a whole one.
  stdout._write = (chunk: Buffer, _, done): void => {
    try {
      writeFileSync(1, chunk);
      done();
    } catch (error) {
      done(error as Error);
    }
  };
}

/** For a command whose only work is its output: it ends when that has no reader. */
export function endWithReader(): void {
  process.stdout.on("error", () => exitAtOnce());
}

/** Aborts on Ctrl-C, SIGTERM or the terminal's loss, so that the command can clean up. A second Ctrl-C ends it at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const abort = (signal: NodeJS.Signals): void => controller.abort(new Interrupted(signal));
  process.once("SIGINT", abort).once("SIGTERM", abort);
  // A terminal that closes sends two: the shell's and the kernel's.
  if (usesTerminal) process.on("SIGHUP", abort);
  return controller.signal;
}

/** Ends the process without waiting for reads. */
export async function exit(): Promise<never> {
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((flushed) => stream.write("", flushed));
  }
  // The error of a last write is still to be heard.
  await new Promise(setImmediate);
  return exitAtOnce();
}

/**
 * The kernel holds a process whose read has stalled until the drive answers, so its pipes are closed first: whoever
 * reads them sees the end of the output at once. So is a terminal that has hung up, which Node would abort over.
 */
function exitAtOnce(status = process.exitCode): never {
  process.on("exit", () => {
    for (const fd of hadTerminalInput ? [0, 1, 2] : [1, 2]) if (!isatty(fd)) closeSync(fd);
  });
  process.exit(status);
}
