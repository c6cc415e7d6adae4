// `k3 bench quality`.
import { inspectModel, type ModelInfo } from "@k3-engine/moe-runtime";
import { load, openBackend } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { interruption, UsageError } from "../io/process.ts";
import { Progress } from "../io/status.ts";
import { readText } from "../io/text-input.ts";
import { resolveModel } from "../model-name.ts";
import { StoredRows } from "./quality-rows.ts";
import { Distribution, windowsOf } from "./quality-scores.ts";
import { percent, table } from "./results.ts";

const WINDOW_TOKENS = 512;

interface QualityFlags extends EngineFlags {
  readonly text: string;
  readonly maxTokens?: number;
  readonly window?: number;
  readonly json?: boolean;
}

interface Quality {
  readonly tokens: number;
  readonly scoredTokens: number;
  readonly window: number;
  readonly backend: string;
  readonly exact: { readonly perplexity: number };
  readonly default?: { readonly perplexity: number; readonly klDivergence: number; readonly top1Agreement: number };
}

type OnRow = (logits: Float32Array, distribution: Distribution, index: number) => Promise<void>;

export async function quality(name: string, flags: QualityFlags): Promise<void> {
  const signal = interruption();
  const text = await readText(flags.text);
  using info = await inspectModel(await resolveModel(name, { signal }), { context: flags.context });
  const { window = Math.min(WINDOW_TOKENS, info.contextLimit) } = flags;
  if (window < 2 || window > info.contextLimit) {
    throw new UsageError(`Expected a --window from 2 tokens to the context of ${info.contextLimit}, got ${window}.`);
  }
  const tokens = info.tokenizer.encode(text).slice(0, flags.maxTokens);
  if (tokens.length < 2) {
    throw new Error(`Expected at least 2 tokens in ${flags.text}, found ${tokens.length}. Use a longer text.`);
  }
  const result = await measure(info, windowsOf(tokens, window), flags, signal);
  const report: Quality = { tokens: tokens.length, window, ...result };
  console.log(flags.json ? JSON.stringify(report) : describe(report));
}

async function measure(
  info: ModelInfo,
  windows: readonly number[][],
  flags: EngineFlags,
  signal: AbortSignal,
): Promise<Omit<Quality, "tokens" | "window">> {
  const scoredTokens = windows.reduce((sum, window) => sum + window.length - 1, 0);
  await using backend = await openBackend(flags, signal);

  /** Each call loads a trunk and frees it again: K3's two would need 167 GB together. */
  async function perplexity(path: EngineFlags, onRow?: OnRow): Promise<number> {
    await using model = await load(info, backend, { ...path, drafter: "none", reuseState: false }, signal);
    using progress = new Progress(`Scoring on the ${path.exact ? "exact" : "default"} path`);
    let [done, loss] = [0, 0];
    for (const window of windows) {
      let next = 1;
      for await (const logits of model.evaluate(window.slice(0, -1), { signal })) {
        const distribution = new Distribution(logits);
        loss -= distribution.logProbability(window[next++]);
        await onRow?.(logits, distribution, done);
        done++;
        progress.update(done / scoredTokens, `${done} of ${scoredTokens} tokens`);
      }
    }
    return Math.exp(loss / scoredTokens);
  }

  const common = { scoredTokens, backend: backend.name };
  if (flags.exact) return { ...common, exact: { perplexity: await perplexity(flags) } };

  await using stored = await StoredRows.create(scoredTokens, info.vocabularySize);
  // A trace describes one load, so only the default path is traced.
  const exact = await perplexity({ ...flags, exact: true, trace: undefined }, (logits) => stored.append(logits));
  let [divergence, agreements] = [0, 0];
  const rounded = await perplexity(flags, async (_, distribution, index) => {
    const truth = new Distribution(await stored.read(index));
    divergence += truth.divergence(distribution);
    if (truth.likeliest === distribution.likeliest) agreements++;
  });
  return {
    ...common,
    exact: { perplexity: exact },
    default: { perplexity: rounded, klDivergence: divergence / scoredTokens, top1Agreement: agreements / scoredTokens },
  };
}

function describe({ tokens, scoredTokens, window, backend, exact, default: rounded }: Quality): string {
  const rows = [["exact", exact.perplexity.toFixed(3), "", "", ""]];
  if (rounded) {
    const change = 100 * (rounded.perplexity / exact.perplexity - 1);
    rows.push([
      "default",
      rounded.perplexity.toFixed(3),
      `${change < 0 ? "" : "+"}${change.toFixed(2)}%`,
      rounded.klDivergence.toPrecision(3),
      percent(rounded.top1Agreement),
    ]);
  }
  const heading = ["Path", "Perplexity", "Change", "Mean KL (nats)", "Same top token"];
  return `${table(heading, rows)}\n\nScored ${scoredTokens} of ${tokens} tokens, in windows of ${window}, on ${backend}.`;
}
