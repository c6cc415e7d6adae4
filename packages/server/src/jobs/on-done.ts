// Tells a user's command how a batch ended. The outcome goes in variables, where no shell reads it as code.
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import type { BatchSummary } from "./batch.ts";

export interface BatchEnd {
  /** 0, 1 for a failure, 2 for wrong usage, or 128 and the number of a signal. */
  readonly exitStatus: number;
  /** The closing line, or the error. */
  readonly message: string;
  readonly output?: string;
  readonly seconds: number;
  /** Absent unless every job was tried. */
  readonly summary?: BatchSummary;
}

const TIMEOUT_MINUTES = 10;
/** Telegram takes a caption of 1,024 characters. */
const MAX_MESSAGE_LENGTH = 1000;

/**
 * Runs `command` with /bin/sh, and throws if it fails. It is synchronous, so that it can run while the process exits.
 * The command's output goes to standard error, unless `quiet` is set.
 */
export function runOnDone(command: string, end: BatchEnd, { quiet = false }: { quiet?: boolean } = {}): void {
  const { exitStatus, summary, output } = end;
  const failure = exitStatus > 128 ? "interrupted" : summary ? "incomplete" : "failed";
  const facts = {
    K3_OUTCOME: exitStatus === 0 ? "done" : failure,
    K3_EXIT_STATUS: exitStatus,
    K3_MESSAGE: end.message.slice(0, MAX_MESSAGE_LENGTH).replace(/[^\P{Cc}\n]|\p{Cs}/gu, "\uFFFD"),
    K3_OUTPUT: output && resolve(output),
    K3_SECONDS: Math.round(end.seconds),
    K3_JOBS: summary?.jobs,
    K3_SUCCEEDED: summary && summary.jobs - summary.failed - summary.cut,
    K3_FAILED: summary?.failed,
    K3_CUT: summary?.cut,
  };
  // Each is set, so that none is inherited from the command of a batch that started this one.
  const variables = Object.entries(facts).map(([name, value]) => [name, `${value ?? ""}`]);
  const out = quiet ? "ignore" : 2;
  const { status, signal, error } = spawnSync("/bin/sh", ["-c", command], {
    env: { ...process.env, ...Object.fromEntries(variables) },
    stdio: ["ignore", out, out],
    timeout: TIMEOUT_MINUTES * 60_000,
    killSignal: "SIGKILL",
  });
  if (status === 0) return;
  const isLate = (error as NodeJS.ErrnoException | undefined)?.code === "ETIMEDOUT";
  const found = isLate ? `no end within ${TIMEOUT_MINUTES} minutes` : (error?.message ?? signal ?? `status ${status}`);
  // The command is not quoted, since it may hold a token.
  throw new Error(`Expected the command of \`onDone\` to succeed, found ${found}. The batch's files are not affected.`);
}
