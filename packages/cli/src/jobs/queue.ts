// `--queue`, for k3 work and k3 batch.
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { cancelBatch, checkQueueUrl, openQueue } from "@k3-engine/queue";
import type { JobRunner } from "@k3-engine/server";
import type { EngineFlags } from "../flags/engine.ts";
import { UsageError } from "../io/process.ts";
import { note, warn } from "../io/status.ts";

const WORKERS_OWN = ["gpuMemory", "drafter", "threads", "memory", "cache", "stateSize", "trace"] as const;

/**
 * A bare --queue takes K3_QUEUE, since `ps` would show a password in a flag. The variable alone never sends a batch's
 * jobs off this machine. This is not a parser of the flag, whose error would quote the password.
 */
export function queueUrlOf(flag: string | true): string {
  const url = flag === true ? process.env.K3_QUEUE : flag;
  if (url === undefined) throw new UsageError("Expected a URL after --queue or in K3_QUEUE, found none. Give one.");
  try {
    checkQueueUrl(url);
    return url;
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

interface BatchQueue {
  open(info: ModelInfo, signal: AbortSignal): Promise<JobRunner>;
  cancel(output: string, signal: AbortSignal): Promise<number>;
}

export function queueOf(flag: string | true, flags: EngineFlags): BatchQueue {
  const url = queueUrlOf(flag);
  const unused = [
    ...WORKERS_OWN.filter((key) => flags[key] !== undefined),
    ...(flags.backend === "auto" ? [] : ["backend"]),
    ...(flags.wire === false ? ["noWire"] : []),
    // The variables may be meant for this machine's worker.
    ...(flags.state === process.env.K3_STATE ? [] : ["state"]),
    ...(flags.trunkCopy === process.env.K3_TRUNK_COPY ? [] : ["trunkCopy"]),
  ];
  const names = unused.map((key) => `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`);
  if (names.length > 0)
    throw new UsageError(`With --queue this machine computes nothing. Give ${names.join(", ")} to k3 work.`);
  const options = { exact: flags.exact, drives: flags.drive, onLog: note, onWarning: warn };
  return {
    open: (info, signal) => openQueue(url, info, { ...options, signal }),
    cancel: (output, signal) => cancelBatch(url, output, { ...options, signal }),
  };
}
