// Job files for tests and benchmarks. It needs no test framework.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { BatchSummary } from "./batch.ts";

export function summaryOf(counts: Partial<BatchSummary>): BatchSummary {
  return { jobs: 0, failed: 0, unfinished: 0, cut: 0, cutByDefault: 0, earlier: 0, ...counts };
}

export function chatJob(id: string, content: string, more: object = {}): string {
  const body = { model: "any", messages: [{ role: "user", content }], ...more };
  return JSON.stringify({ custom_id: id, method: "POST", url: "/v1/chat/completions", body });
}

export function completionJob(id: string, prompt: string, more: object = {}): string {
  return JSON.stringify({ custom_id: id, method: "POST", url: "/v1/completions", body: { prompt, ...more } });
}

/** Sampled and mostly unseeded, with every kind of state that a resumed answer must get right. */
export function mixedJobs(count: number, maxTokens: number): string {
  const job = (at: number): string => {
    const more = { max_tokens: 1 + Math.floor((maxTokens * (1 + (at % 5))) / 5), ignore_eos: at % 3 !== 0 };
    return [
      completionJob(`job-${at}`, `Chapter ${at}. It was`, more),
      chatJob(`job-${at}`, `Grüße, 世界 ${at}`, { ...more, logprobs: true, top_logprobs: 2 }),
      completionJob(`job-${at}`, `On day ${at} the`, { ...more, n: 2, stop: " ship" }),
      completionJob(`job-${at}`, "The people of", { ...more, seed: at, temperature: 1.5 }),
    ][at % 4];
  };
  return Array.from({ length: count }, (_, at) => `${job(at)}\n`).join("");
}

/** An output's lines in the order of their ids, without the two fields that depend on when a job ran. */
export function comparable(path: string): string[] {
  const lines = readFileSync(path, "utf8").split(/(?<=\n)/);
  return lines.map((line) => line.replace(/"(created|cached_tokens)":\d+/g, '"$1":0')).sort();
}

/** Whole numbers from 0 up to the bound, without it. */
export function seeded(seed: number): (bound: number) => number {
  let count = 0;
  return (bound) => createHash("sha256").update(`${seed} ${count++}`).digest().readUInt32LE() % bound;
}
