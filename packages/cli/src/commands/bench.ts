import type { DriveBenchOptions, RehearseOptions, Shape } from "@k3-engine/diagnostics";
import * as diagnostics from "@k3-engine/diagnostics";
import { draftedOptionsOf, inspect, optionsOf } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { expectDistinctFiles } from "../io/output-file.ts";
import { endWithReader, interruption, UsageError } from "../io/process.ts";
import { note, Progress, print, warn } from "../io/status.ts";
import { MAX_TEXT_LENGTH, readText } from "../io/text-input.ts";
import { resolveModel } from "../model-name.ts";

interface Json {
  readonly json?: boolean;
}

function show<Result>(result: Result, toText: (result: Result) => string, { json }: Json): void {
  print(json ? JSON.stringify(result) : toText(result));
}

export async function drives(
  kind: "rates" | "ladder",
  folders: string[],
  flags: DriveBenchOptions & Json,
): Promise<void> {
  using progress = new Progress();
  const options = { ...flags, signal: interruption(), onStep: progress.onStep, onWarning: warn };
  if (kind === "rates") show(await diagnostics.benchDrives(folders, options), diagnostics.driveRatesToText, flags);
  else show(await diagnostics.benchLadder(folders, options), diagnostics.ladderToText, flags);
}

export async function speed(
  phase: "decode" | "prefill",
  name: string,
  flags: EngineFlags & Json & { tokens: number; rounds: number },
): Promise<void> {
  const { tokens, rounds } = flags;
  const signal = interruption();
  using info = await inspect(name, flags, signal);
  using progress = new Progress();
  const options = { ...draftedOptionsOf(flags, signal), tokens, rounds, onStep: progress.onStep };
  show(await diagnostics.benchModel(info, phase, options), diagnostics.modelSpeedToText, flags);
}

export async function quality(
  name: string,
  flags: EngineFlags & Json & { text: string; maxTokens?: number; window?: number },
): Promise<void> {
  const { maxTokens, window } = flags;
  const signal = interruption();
  expectDistinctFiles({ "the text": flags.text, "--trace": flags.trace });
  const text = await readText(flags.text, MAX_TEXT_LENGTH);
  using info = await inspect(name, flags, signal);
  using progress = new Progress();
  const options = { ...optionsOf(flags, signal), maxTokens, window, onStep: progress.onStep };
  show(await diagnostics.scoreQuality(info, text, options), diagnostics.qualityToText, flags);
}

export async function rehearsal(
  name: string | undefined,
  flags: EngineFlags & Json & Omit<RehearseOptions, "trace">,
): Promise<void> {
  expectDistinctFiles({ "the routes": flags.routes, "--trace": flags.trace });
  if (!flags.sequences && (flags.sequencePrompt || flags.sequenceTokens)) {
    throw new UsageError("--sequence-prompt and --sequence-tokens describe the runs of --sequences. Add that.");
  }
  if (name !== undefined && flags.preset === "tiny") throw new UsageError("Give a model or --preset, not both.");
  endWithReader();
  const signal = interruption();
  const model = name === undefined ? undefined : await resolveModel(name, { skipWeights: true, signal });
  using progress = new Progress();
  await diagnostics.rehearse({
    ...{ ...flags, model, name },
    trace: undefined,
    ...optionsOf(flags, signal),
    onStep: progress.onStep,
    onResult: (result) => show(result, diagnostics.rehearsalToText, flags),
  });
}

export async function checkpoint(
  folder: string,
  sizes: readonly string[],
  { preset, seed, sparse }: { preset: Shape["preset"]; seed: number; sparse?: boolean },
): Promise<void> {
  const shape = { preset, ...Object.fromEntries(sizes.map(parseSize)) };
  using progress = new Progress("Writing synthetic weights");
  await diagnostics.writeSyntheticCheckpoint(folder, shape, {
    seed,
    sparse,
    signal: interruption(),
    onProgress: ({ bytesWritten, totalBytes }) => progress.updateBytes(bytesWritten, totalBytes),
  });
  const caveat = sparse
    ? "Its files are sparse and its weights all zero, so it shows the memory that a shape needs, but not its speed."
    : "Its weights are random, so its text is noise.";
  note(`Wrote ${folder}. ${caveat}`);
}

function parseSize(text: string): [string, number] {
  const [, name, value] = /^(\w+)=(\d+)$/.exec(text) ?? [];
  const sizeNames = Object.keys(diagnostics.RELEASE_SIZES);
  if (sizeNames.includes(name)) return [name, Number(value)];
  throw new UsageError(`Expected a size as NAME=N, got "${text}". The names are: ${sizeNames.join(", ")}.`);
}
