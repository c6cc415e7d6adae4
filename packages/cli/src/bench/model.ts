// `k3 bench decode` and `k3 bench prefill`.
import { createHash } from "node:crypto";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { NativeDrive } from "@k3-engine/io-scheduler";
import { type BenchRun, compareVariants } from "@k3-engine/io-scheduler/instruments";
import { inspectModel, type Model } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { load, openBackend } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { interruption, UsageError } from "../io/process.ts";
import { Progress } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";
import { gigabytes, method, table, withRange } from "./results.ts";

type Phase = "decode" | "prefill";
type Measure = "tokensPerSecond" | "expertBytesPerSecond" | "expertBytesPerToken";

interface ModelFlags extends EngineFlags {
  readonly tokens: number;
  readonly rounds: number;
  readonly json?: boolean;
}

export async function benchModel(phase: Phase, source: string, flags: ModelFlags): Promise<void> {
  const { tokens, rounds } = flags;
  const signal = interruption();
  using info = await inspectModel(await resolveModel(source, { signal }), { context: flags.context });
  const most = info.contextLimit - (phase === "decode" ? 2 : 1);
  if (tokens > most) throw new UsageError(`Expected --tokens of at most ${most} for this context, got ${tokens}.`);
  await using backend = await openBackend(flags, signal);
  // The rounds repeat one text, which a cache or saved state would learn by heart.
  await using model = await load(info, backend, { cache: 0, drafter: "none", ...flags, reuseState: false }, signal, {
    prompt: phase === "decode" ? 1 : tokens,
    total: tokens + 2,
  });

  const paths = model.readStats().drives.map(({ path }) => path);
  const direct = await Promise.all(paths.map(readsDirectly));
  using progress = new Progress(`Timing ${phase}`);
  const variant = { name: phase, run: () => timeOnce(phase, model, tokens, direct, signal) };
  const onProgress = (share: number): void => progress.update(share);
  const comparison = await compareVariants([variant], { paths, rounds, signal, onProgress });
  progress[Symbol.dispose]();

  const { measures } = comparison.results[0];
  if (flags.json) {
    console.log(JSON.stringify({ tokens, ...measures, backend: backend.name, rounds, evidence: comparison.evidence }));
    return;
  }
  const row = [
    `${tokens}`,
    withRange(measures.tokensPerSecond, (rate) => rate.toFixed(2)),
    withRange(measures.expertBytesPerSecond, gigabytes),
    prettyBytes(measures.expertBytesPerToken.median),
  ];
  const heading = [phase === "decode" ? "Decoded tokens" : "Prompt tokens", "Tokens/s", "Expert GB/s", "Read a token"];
  console.log(`${table(heading, [row])}\n\nOn ${backend.name}. ${method(comparison)}`);
}

async function timeOnce(
  phase: Phase,
  model: Model,
  tokens: number,
  direct: readonly boolean[],
  signal: AbortSignal,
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
