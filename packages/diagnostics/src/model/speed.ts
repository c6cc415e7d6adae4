// Times a model's decode or prefill.
import { createHash } from "node:crypto";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { NativeDrive } from "@k3-engine/io-scheduler";
import { type BenchRun, type BenchSummary, compareVariants } from "@k3-engine/io-scheduler/instruments";
import type { Model, ModelInfo } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { gigabytes, type Method, method, table, withRange } from "../format.ts";
import { beginStep, OptionError } from "../options.ts";
import { loadForMeasuring, type ModelOptions } from "./load.ts";

export type Phase = "decode" | "prefill";
export type Measure = "tokensPerSecond" | "expertBytesPerSecond" | "expertBytesPerToken";

export interface ModelBenchOptions extends ModelOptions {
  /** Default: 16 of decode, or a prompt of 512. */
  readonly tokens?: number;
  /** Default: 3. */
  readonly rounds?: number;
}

export interface ModelSpeed extends Method, Readonly<Record<Measure, BenchSummary>> {
  readonly phase: Phase;
  readonly tokens: number;
  readonly backend: string;
}

/** `cache` is 0 unless it is given, since the rounds repeat one text. */
export async function benchModel(info: ModelInfo, phase: Phase, options: ModelBenchOptions = {}): Promise<ModelSpeed> {
  const { tokens = phase === "decode" ? 16 : 512, rounds = 3, ...loadOptions } = options;
  const { signal, cache = 0 } = options;
  const most = info.contextLimit - (phase === "decode" ? 2 : 1);
  if (tokens > most) throw new OptionError(`Expected \`tokens\` of at most ${most} for this context, got ${tokens}.`);
  const expectedTokens = { prompt: phase === "decode" ? 1 : tokens, total: tokens + 2 };
  await using model = await loadForMeasuring(info, { ...loadOptions, cache, expectedTokens });

  const paths = model.readStats().drives.map(({ path }) => path);
  const direct = await Promise.all(paths.map(readsDirectly));
  const variant = { name: phase, run: () => timeOnce(phase, model, tokens, direct, signal) };
  const onProgress = beginStep(options, `Timing ${phase}`);
  const { results, evidence } = await compareVariants([variant], { paths, rounds, signal, onProgress });
  return { phase, tokens, ...results[0].measures, backend: model.backend.name, rounds, evidence };
}

export function modelSpeedToText(speed: ModelSpeed): string {
  const row = [
    `${speed.tokens}`,
    withRange(speed.tokensPerSecond, (rate) => rate.toFixed(2)),
    withRange(speed.expertBytesPerSecond, gigabytes),
    prettyBytes(speed.expertBytesPerToken.median),
  ];
  const counted = speed.phase === "decode" ? "Decoded tokens" : "Prompt tokens";
  return `${table([counted, "Tokens/s", "Expert GB/s", "Read a token"], [row])}\n\nOn ${speed.backend}. ${method(speed)}`;
}

async function timeOnce(
  phase: Phase,
  model: Model,
  tokens: number,
  direct: readonly boolean[],
  signal?: AbortSignal,
): Promise<BenchRun<Measure>> {
  // Decode is timed from its first token, which comes from the prompt's pass.
  const [promptTokens, maxTokens] = phase === "decode" ? [1, tokens + 1] : [tokens, 1];
  const prompt = Array.from({ length: promptTokens }, (_, i) => (i * 7919) % model.info.vocabularySize);
  const mark = (): { ms: number; bytes: number } => ({
    ms: performance.now(),
    bytes: model.readStats().expertBytesRead,
  });
  const before = model.readStats().drives.map(({ bytesRead }) => bytesRead);
  const digest = createHash("sha256");
  const marks = [mark()];
  const generation = model.generate(prompt, { maxTokens, seed: 1, ignoreEos: true, signal });
  for await (const { logits } of generation.steps()) {
    marks.push(mark());
    digest.update(logits);
  }

  const [start, end] = [marks[phase === "decode" ? 1 : 0], marks[marks.length - 1]];
  const [seconds, bytes] = [(end.ms - start.ms) / 1000, end.bytes - start.bytes];
  return {
    measures: {
      tokensPerSecond: tokens / seconds,
      expertBytesPerSecond: bytes / seconds,
      expertBytesPerToken: bytes / tokens,
    },
    fired: generation.stats.promptTokens === promptTokens && generation.tokens.length === maxTokens,
    output: digest.digest("hex"),
    reads: model.readStats().drives.map(({ path, bytesRead }, i) => ({
      path,
      bytesRead: bytesRead - before[i],
      direct: direct[i],
    })),
  };
}

/** Asks the engine's reader, on any file of the drive: direct reads are allowed or refused by file system. */
async function readsDirectly(folder: string): Promise<boolean> {
  let direct = true;
  const onFallback = (): void => {
    direct = false;
  };
  const drive = new NativeDrive({ name: folder, onFallback });
  try {
    const file = await anyFile(folder);
    if (file) await drive.read({ path: file, offset: 0 }, new Uint8Array(1));
    // The report follows the read's own outcome.
    await new Promise(setImmediate);
    return direct && file !== undefined;
  } finally {
    drive.close();
  }
}

async function anyFile(folder: string): Promise<string | undefined> {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !name.startsWith("."));
  for (const entry of entries.sort((a, b) => Number(a.isDirectory()) - Number(b.isDirectory()))) {
    const path = join(folder, entry.name);
    const file = entry.isDirectory() ? await anyFile(path).catch(() => undefined) : path;
    if (file) return file;
  }
  return undefined;
}
