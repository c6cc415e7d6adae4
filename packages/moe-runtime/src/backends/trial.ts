// Tries a GPU in a child process. An unknown Objective-C selector or a driver's bug ends the process that meets it.
import { fork } from "node:child_process";
import type { GpuKind } from "./gpu.ts";

interface Device {
  readonly name: string;
  readonly details: readonly string[];
}

interface Check {
  readonly name: string;
  readonly error?: number;
  readonly failure?: string;
}

/** What the child reports, as it happens, so that a crash loses nothing and has a place. */
export type TrialEvent =
  | { readonly step: string }
  | { readonly device: Device }
  | { readonly result: Check }
  | { readonly error: string }
  | { readonly done: true };

export interface Trial {
  readonly kind: GpuKind;
  /** Absent if it did not open. */
  readonly device?: Device;
  readonly checks: readonly Check[];
  /** Why the GPU is not to be used, in the driver's own words where it has any. Absent if it passed. */
  readonly failure?: string;
}

export interface TrialOptions {
  readonly memoryLimitBytes?: number;
  readonly signal?: AbortSignal;
  /** The child's program. */
  readonly program?: URL;
  /** How long the child may be silent. Compiling the kernels for the first time is its longest step. */
  readonly timeoutMs?: number;
}

const KEPT_OUTPUT_CHARACTERS = 4000;

/** Rejects only when `signal` aborts. */
export async function tryGpu(kind: GpuKind, options: TrialOptions = {}): Promise<Trial> {
  const { memoryLimitBytes, signal, timeoutMs = 120_000 } = options;
  // The build puts every module directly in dist/.
  const { program = new URL("./gpu-trial.js", import.meta.url) } = options;
  const child = fork(program, memoryLimitBytes === undefined ? [kind] : [kind, String(memoryLimitBytes)], {
    stdio: ["ignore", "ignore", "pipe", "ipc"],
    execArgv: [],
    // A hang-up that this process outlives must not fail the GPU.
    detached: true,
    signal,
    killSignal: "SIGKILL",
  });
  const checks: Check[] = [];
  let [step, output, isDone] = ["starting", "", false];
  let device: Device | undefined;
  let error: string | undefined;
  child.stderr?.setEncoding("utf8").on("data", (text: string) => {
    output = (output + text).slice(0, KEPT_OUTPUT_CHARACTERS);
  });

  let timer: NodeJS.Timeout | undefined;
  const problem = await new Promise<string | undefined>((resolve) => {
    // A process that is stuck in a driver may outlast the signal, so nothing waits for its end.
    timer = setTimeout(() => resolve(`gave no answer for ${timeoutMs / 1000} s`), timeoutMs);
    child.on("error", ({ message }) => resolve(`failed (${message})`));
    child.on("close", (status, cause) =>
      resolve(isDone && status === 0 ? undefined : `crashed (${cause ?? `exit status ${status}`})`),
    );
    child.on("message", (event: TrialEvent) => {
      timer?.refresh();
      if ("step" in event) step = event.step;
      else if ("device" in event) device = event.device;
      else if ("result" in event) checks.push(event.result);
      else if ("error" in event) error = event.error;
      else isDone = true;
    });
  });
  clearTimeout(timer);
  child.kill("SIGKILL");
  signal?.throwIfAborted();

  const crash = problem && `The self-test ${problem} while ${step}.\n${output}`.trim();
  return { kind, device, checks, failure: error ?? crash ?? describeFailures(checks) };
}

function describeFailures(checks: readonly Check[]): string | undefined {
  const failed = checks.filter(({ failure }) => failure !== undefined);
  if (failed.length === 0) return undefined;
  return `${failed.length} of ${checks.length} checks against the CPU failed, first ${failed[0].name}: ${failed[0].failure}`;
}
