import type { Backend } from "@k3-engine/kernels";
import { RequestError } from "../errors.ts";
import { gigabytes } from "../numbers.ts";
import type { Footprint } from "./footprint.ts";
import { availableMemory, readMemory } from "./machine.ts";
import type { MemoryRequest } from "./plan.ts";
import { trunkBytesOf } from "./trunk-plan.ts";

/** The options that shape the memory plan. */
export interface MemoryOptions {
  /** The most bytes that the whole process may use. Default: what the machine can give unswapped. */
  readonly memory?: number;
  /** Bytes of experts to keep in memory. Default: what the rest of the plan leaves. */
  readonly cache?: number;
  /**
   * The longest prompt, and the longest prompt and reply together, to plan for. Default: 8192 each. More still works:
   * a longer prompt takes several sweeps, and a longer text takes memory from the cache.
   */
  readonly expectedTokens?: { readonly prompt: number; readonly total: number };
  /** False wires and locks no memory, so that the system can page all of it. Slower on a Mac. Default: true. */
  readonly wire?: boolean;
  /** Hears of things that cost speed or safety but do not stop the model. */
  onWarning?(message: string): void;
}

export type BackendMemory = Pick<Backend, "card" | "workingSetBytes" | "lockableBytes">;

const WORKING_SET = "what the GPU may use; `sysctl iogpu.wired_limit_mb` raises it";
/** Wiring the whole working set has frozen Macs. */
const WORKING_SET_SHARE = 0.8;
const DEFAULT_TOKENS = 8192;

/** What the caller wants, within what the machine has now. */
export async function memoryRequestOf(
  model: Footprint,
  options: MemoryOptions & { readonly context?: number },
  contextLimit: number,
  { card, workingSetBytes, lockableBytes = 0 }: BackendMemory = {},
): Promise<MemoryRequest> {
  const {
    memory,
    cache,
    expectedTokens: { prompt = DEFAULT_TOKENS, total = DEFAULT_TOKENS } = {},
    wire = true,
    onWarning,
  } = options;
  const numbers = { memory, cache, "expectedTokens.prompt": prompt, "expectedTokens.total": total };
  for (const [name, value] of Object.entries(numbers)) {
    if (value !== undefined && !(value >= 0))
      throw new RequestError(`Expected \`${name}\` to be 0 or more, got ${value}.`);
  }
  const trunkBytes = trunkBytesOf(model);
  const sharedBytes = Math.floor(WORKING_SET_SHARE * (workingSetBytes ?? Number.POSITIVE_INFINITY));
  const wirableBytes = workingSetBytes ? sharedBytes : trunkBytes <= lockableBytes ? trunkBytes : 0;
  const free = await availableMemory({ wiredBytes: wire ? wirableBytes : 0, warn: onWarning });
  const processBytes = readMemory().ownBytes;
  const limits =
    memory === undefined
      ? [
          { bytes: free.bytes, source: free.source },
          {
            bytes: sharedBytes,
            source: `${100 * WORKING_SET_SHARE}% of what the GPU may use; \`memory\` can go higher`,
          },
        ]
      : [
          { bytes: memory, source: "the limit that was asked for" },
          { bytes: free.mostBytes, source: free.source },
          { bytes: (workingSetBytes ?? Number.POSITIVE_INFINITY) + processBytes, source: WORKING_SET },
        ];
  const budget = limits.reduce((least, limit) => (limit.bytes < least.bytes ? limit : least));
  for (const { pid, plannedBytes } of free.otherEngines) {
    onWarning?.(
      `Another k3 (process ${pid}) plans to use ${gigabytes(plannedBytes)}. The two share memory and drives.`,
    );
  }
  if (memory !== undefined && memory > budget.bytes) {
    onWarning?.(
      `Using ${gigabytes(budget.bytes)} of memory (${budget.source}), not the ${gigabytes(memory)} asked for.`,
    );
  }
  return {
    budgetBytes: budget.bytes,
    budgetSource: budget.source,
    sharesWithGpu: workingSetBytes !== undefined,
    wire,
    processBytes,
    gpuBytes: card?.freeBytes,
    cacheBytes: cache,
    promptTokens: Math.min(prompt, contextLimit),
    totalTokens: Math.min(Math.max(prompt, total), contextLimit),
    contextTokens: options.context,
  };
}
