import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

export const bin: string = fileURLToPath(new URL("../bin/k3.js", import.meta.url));

export interface Outcome {
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

interface Options {
  /** Null leaves the pipe open. */
  readonly input?: string | Uint8Array | null;
  readonly env?: Record<string, string>;
}

/** Starts the built command, as a user would. */
export function start(
  args: string[],
  { input = "", env }: Options = {},
): { child: ChildProcessWithoutNullStreams; outcome: Promise<Outcome> } {
  const child = spawn(process.execPath, [bin, ...args], { env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  return { child, outcome: new Promise((resolve) => child.on("close", (status) => resolve({ status, ...output }))) };
}

export function k3(args: string[], options?: Options): Promise<Outcome> {
  return start(args, options).outcome;
}
