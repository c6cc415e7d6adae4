// A rehearsal's results in words.

import prettyBytes from "pretty-bytes";
import { gigabytes, percent } from "../format.ts";
import type { Decode, Measurement, SharedMeasurement } from "./contract.ts";

export type Rates = Record<"tokensPerSecond" | "boundSeconds" | "hitRate", number>;

export interface DrivesResult {
  readonly result: "drives";
  readonly backend: string;
  readonly preset: string;
  readonly layers: number;
  readonly paced?: readonly number[];
  readonly bytesPerSecond: number;
}

export type RunResult = Rates & { readonly cachedExperts?: number };
export type SingleResult = RunResult & Measurement & Partial<Decode> & { readonly result: "prompt" | "decode" };
export type SharedResult = RunResult &
  SharedMeasurement &
  Record<"sequences" | "promptTokens" | "fitting", number> & { readonly result: "sequences" };

/** `label` says what was synthetic, replayed and simulated. */
export type RehearsalResult = (DrivesResult | SingleResult | SharedResult) & { readonly label: string };

export function rehearsalToText(run: RehearsalResult): string {
  if (run.result === "sequences") return describeShared(run);
  if (run.result !== "drives") return describe(run);
  const pace = run.paced?.reduce((sum, rate) => sum + rate);
  const ofPace = pace ? `, ${percent(run.bytesPerSecond / pace)} of their pace` : "";
  return `${run.label}\nThe drives alone: ${gigabytes(run.bytesPerSecond)} GB/s${ofPace}.`;
}

function describeShared(run: SharedResult): string {
  const { tokens, seconds, sequences, passes } = run;
  const sizes = [...new Set(passes.map((pass) => pass.sequences))].map(
    (size) => `${passes.filter((pass) => pass.sequences === size).length} of ${size}`,
  );
  return [
    `\n${sequences} at once, each with a prompt of ${run.promptTokens} and a reply of ${tokens / sequences}: ` +
      `${run.tokensPerSecond.toFixed(3)} tokens/s in all. The drives allow ${(tokens / run.boundSeconds).toFixed(3)}.`,
    `  Passes, by their sequences: ${sizes.join(", ")}. They took ${seconds.toFixed(2)} s, ` +
      `the first ${passes[0].seconds.toFixed(2)} s.`,
    `  Read ${prettyBytes(run.bytesRead / tokens)} a token, with ${percent(run.hitRate)} of the experts from the cache. ` +
      `The routes are ${run.routes}.`,
    `  ${run.readingSeconds.toFixed(2)} s waiting on reads, ` +
      `${run.betweenSeconds.toFixed(2)} s from a layer's last read to the next routes.`,
    `  The sequences took ${prettyBytes(run.sequenceBytes)} of memory, which has room for ${run.fitting}.`,
  ].join("\n");
}

function describe(run: SingleResult): string {
  const { tokens, seconds, boundSeconds, warmUpTokens } = run;
  const isDecode = warmUpTokens !== undefined;
  const spent = (part: number): string =>
    isDecode ? `${((1000 * part) / tokens).toFixed(1)} ms` : `${part.toFixed(2)} s`;
  const drafted = run.drafts ? `, with ${run.drafts} drafts a pass and all accepted, which is a ceiling` : "";
  const deep = run.depth ? `, at a depth of ${run.depth}` : "";
  const headline = isDecode
    ? `Decode, ${tokens} tokens after ${warmUpTokens} to warm up${deep}${drafted}: ${(tokens / seconds).toFixed(3)} tokens/s. ` +
      `The drives allow ${(tokens / boundSeconds).toFixed(3)}.`
    : `First token after a prompt of ${tokens}: ${spent(seconds)}. The drives need ${spent(boundSeconds)}.`;
  return [
    `\n${headline}`,
    `  Read ${prettyBytes(run.bytesRead / (isDecode ? tokens : 1))}${isDecode ? " a token" : ""}, with ` +
      `${percent(run.hitRate)} of the experts from the cache. The routes are ${run.routes}.`,
    `  ${spent(run.readingSeconds)} waiting on reads, ` +
      `${spent(run.betweenSeconds)} from a layer's last read to the next routes.`,
  ].join("\n");
}
