// `--queue`, for k3 work and k3 batch.
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { checkQueueUrl, type JobRunner, openQueue } from "@k3-engine/server";
import type { EngineFlags } from "../flags/shared.ts";
import { UsageError } from "../io/process.ts";
import { note, warn } from "../io/status.ts";

const WORKERS_OWN = ["gpuMemory", "drafter", "threads", "memory", "cache", "stateSize", "trace"] as const;

/** Not a parser of the flag, whose error would quote the password. */
export function expectQueueUrl(url: string): void {
  try {
    checkQueueUrl(url);
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

export function openQueueRunner(
  url: string,
  info: ModelInfo,
  modelName: string,
  flags: EngineFlags,
  signal: AbortSignal,
): Promise<JobRunner> {
  const unused = [
    ...WORKERS_OWN.filter((key) => flags[key] !== undefined),
    ...(flags.backend === "auto" ? [] : ["backend"]),
  ];
  const names = unused.map((key) => `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`);
  if (names.length > 0) warn(`With --queue this machine computes nothing. Give ${names.join(", ")} to k3 work.`);
  return openQueue(url, info, {
    modelName,
    exact: flags.exact,
    drives: flags.drive,
    signal,
    onNote: note,
    onWarning: warn,
  });
}
