// Runs the built `k3`, with scratch folders and settings that last as long as this process.
import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { GenerationStats, MemoryPlan, ReadStats } from "@k3-engine/moe-runtime";

const BIN = fileURLToPath(new URL("../../packages/cli/bin/k3.js", import.meta.url));
export const DEMO: string = fileURLToPath(new URL("../../packages/cli/demo", import.meta.url));

export interface Outcome {
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunReport {
  readonly tokens: number[];
  readonly stats: GenerationStats & ReadStats & { memory: { plan: MemoryPlan; peakBytes: number } };
  readonly stderr: string;
}

/** Checkpoints need a drive, and /tmp is often in memory. */
export function scratchFolder(): { path: string } & Disposable {
  const path = mkdtempSync(join(process.env.TMPDIR ? tmpdir() : "/var/tmp", "k3-bench-"));
  const remove = (): void => {
    process.off("exit", remove);
    rmSync(path, { recursive: true, force: true });
  };
  process.on("exit", remove);
  return { path, [Symbol.dispose]: remove };
}

/** What `k3 place` remembers, and the use of experts, must not reach the user's own settings. */
export function isolateSettings(): void {
  const { path } = scratchFolder();
  for (const kind of ["CONFIG", "STATE", "DATA"]) process.env[`XDG_${kind}_HOME`] = join(path, kind);
}

/** `wrapper` is a command that runs the rest of its arguments. */
export function start(
  args: readonly string[],
  wrapper: readonly string[] = [],
): { child: ChildProcess; outcome: Promise<Outcome> } {
  const [command, ...rest] = [...wrapper, process.execPath, BIN, ...args];
  const child = spawn(command, rest, { stdio: ["ignore", "pipe", "pipe"] });
  const kill = (): void => void child.kill("SIGKILL");
  process.on("exit", kill);
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const outcome = new Promise<Outcome>((resolve, reject) => {
    child.on("error", reject).on("close", (status) => resolve({ status, ...output }));
  });
  return { child, outcome: outcome.finally(() => process.off("exit", kill)) };
}

export async function k3(args: readonly string[], wrapper?: readonly string[]): Promise<Outcome> {
  const { child, outcome } = start(args, wrapper);
  const { status, stderr } = await outcome;
  if (status !== 0) throw new Error(`k3 ${args[0]} ended with ${status ?? child.signalCode}:\n${stderr.slice(-1000)}`);
  return outcome;
}

/** `sizes` are the arguments of `k3 bench checkpoint` after the folder. */
export async function writeCheckpoint(parent: string, sizes: string): Promise<string> {
  const folder = join(parent, "model");
  await k3(["bench", "checkpoint", folder, ...sizes.split(" ")]);
  return folder;
}

/** The ids have two digits, so that 32,768 of them fit in one argument. */
export function runArguments(model: string, promptTokens: number, newTokens: number): string[] {
  const ids = Array.from({ length: promptTokens }, (_, index) => 10 + ((index * index + 7 * index) % 89));
  const flags = ["--seed", "1", "--ignore-eos", "--json", "--trunk-copy", "none", "--drafter", "none"];
  return ["run", model, "--prompt-ids", ids.join(), "--max-tokens", `${newTokens}`, ...flags];
}

export async function report(args: readonly string[], wrapper?: readonly string[]): Promise<RunReport> {
  const { stdout, stderr } = await k3(args, wrapper);
  return { ...JSON.parse(stdout), stderr };
}
