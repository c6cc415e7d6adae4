// How much work and memory a job needs. Finding out reads no weights.
import { crc32 } from "node:zlib";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import type { PreparedRequest } from "../answers/request.ts";
import { prepare } from "../endpoints.ts";
import type { Job } from "./job.ts";

/** Few replies come near a generous limit. One that goes further takes its memory from the cache. */
const PLANNED_REPLY_TOKENS = 4096;

export interface JobSize {
  /** Of all its prompts. */
  readonly promptTokens: number;
  /** A CRC-32 of their tokens. */
  readonly promptChecksum: number;
  /** The job's own limit, the batch's or the default. */
  readonly maxTokens: number;
  /** For each choice, `maxTokens` or what the context leaves. */
  readonly limits: readonly number[];
  /** Its longest prompt and a usual reply. */
  readonly sequenceTokens: number;
}

/** Decodes the job's files and encodes its prompts. Rejects for a bad request. */
export function prepareJob(job: Job, info: ModelInfo, signal?: AbortSignal): Promise<PreparedRequest> {
  return prepare(info, job.url, job.body, { ...job, signal });
}

export function measure({ prompts, choicesPerPrompt, maxTokens }: PreparedRequest, info: ModelInfo): JobSize {
  const lengths = prompts.map(({ length }) => length);
  const longest = Math.max(...lengths);
  return {
    promptTokens: lengths.reduce((sum, length) => sum + length),
    promptChecksum: crc32(JSON.stringify(prompts)),
    maxTokens,
    limits: lengths.flatMap((length) => Array(choicesPerPrompt).fill(Math.min(maxTokens, info.contextLimit - length))),
    sequenceTokens: Math.min(longest + Math.min(maxTokens, PLANNED_REPLY_TOKENS), info.contextLimit),
  };
}
