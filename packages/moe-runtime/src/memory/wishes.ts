import type { Backend } from "@k3-engine/kernels";
import { RequestError } from "../errors.ts";
import { gigabytes } from "../numbers.ts";
import { availableMemory } from "./machine.ts";
import type { Wishes } from "./plan.ts";

/** The options that shape the memory plan. */
export interface MemoryOptions {
  /** The most bytes that the whole process may use. Default, and upper limit: what the machine can give unswapped. */
  readonly memory?: number;
  /** Bytes of experts to keep in memory. Default: what the rest of the plan leaves. */
  readonly cache?: number;
  /**
   * The longest prompt, and the longest prompt and reply together, to plan for. Default: 8192 each. More still works:
   * a longer prompt takes several sweeps, and a longer text takes memory from the cache.
   */
  readonly expectedTokens?: { readonly prompt: number; readonly total: number };
  /** Hears of things that cost speed or safety but do not stop the model. */
  onWarning?(message: string): void;
}

type GpuMemory = Pick<Backend, "card" | "workingSetBytes">;

const WORKING_SET = "what the GPU may use; `sysctl iogpu.wired_limit_mb` raises it";
const DEFAULT_TOKENS = 8192;

/** What the caller wants, within what the machine has now. */
export async function wishesOf(
  options: MemoryOptions,
  contextLimit: number,
  { card, workingSetBytes = Number.POSITIVE_INFINITY }: GpuMemory = {},
): Promise<Wishes> {
  const {
    memory,
    cache,
    expectedTokens: { prompt = DEFAULT_TOKENS, total = DEFAULT_TOKENS } = {},
    onWarning,
  } = options;
  const numbers = { memory, cache, "expectedTokens.prompt": prompt, "expectedTokens.total": total };
  for (const [name, value] of Object.entries(numbers)) {
    if (value !== undefined && !(value >= 0))
      throw new RequestError(`Expected \`${name}\` to be 0 or more, got ${value}.`);
  }
  const free = await availableMemory(undefined, onWarning);
  const processBytes = process.memoryUsage.rss();
  const gpuBytes = workingSetBytes + processBytes;
  const machine = gpuBytes < free.bytes ? { bytes: gpuBytes, source: WORKING_SET } : free;
  for (const { pid, plannedBytes } of free.otherEngines) {
    onWarning?.(
      `Another k3 (process ${pid}) plans to use ${gigabytes(plannedBytes)}. The two share memory and drives.`,
    );
  }
  if (memory !== undefined && memory > machine.bytes) {
    onWarning?.(
      `Using ${gigabytes(machine.bytes)} of memory (${machine.source}), not the ${gigabytes(memory)} asked for.`,
    );
  }
  const isAsked = memory !== undefined && memory <= machine.bytes;
  return {
    budgetBytes: isAsked ? memory : machine.bytes,
    budgetSource: isAsked ? "the limit that was asked for" : machine.source,
    processBytes,
    cardBytes: card?.freeBytes,
    cacheBytes: cache,
    promptTokens: Math.min(prompt, contextLimit),
    totalTokens: Math.min(Math.max(prompt, total), contextLimit),
  };
}
