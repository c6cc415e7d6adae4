// Scores a text: its perplexity, and how far the default path is from the exact one.
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { percent, table } from "../format.ts";
import { beginStep, OptionError } from "../options.ts";
import { loadForMeasuring, type ModelOptions } from "./load.ts";
import { StoredRows } from "./quality-rows.ts";
import { Distribution, windowsOf } from "./quality-scores.ts";

const WINDOW_TOKENS = 512;

export interface QualityOptions extends ModelOptions {
  /** Scores only the text's first tokens. Default: all. */
  readonly maxTokens?: number;
  /** Tokens that are scored together. Default: 512, or a smaller context. */
  readonly window?: number;
}

export interface Quality {
  readonly tokens: number;
  readonly scoredTokens: number;
  readonly window: number;
  readonly backend: string;
  readonly exact: { readonly perplexity: number };
  readonly default?: { readonly perplexity: number; readonly klDivergence: number; readonly top1Agreement: number };
}

type OnRow = (logits: Float32Array, distribution: Distribution, index: number) => Promise<void>;

/** The exact path runs first, then the default one. With `exact`, only the first runs. */
export async function scoreQuality(info: ModelInfo, text: string, options: QualityOptions = {}): Promise<Quality> {
  const { window = Math.min(WINDOW_TOKENS, info.contextLimit), maxTokens, ...loadOptions } = options;
  if (window < 2 || window > info.contextLimit) {
    throw new OptionError(`Expected a \`window\` from 2 tokens to the context of ${info.contextLimit}, got ${window}.`);
  }
  const tokens = info.tokenizer.encode(text).slice(0, maxTokens);
  if (tokens.length < 2) throw new Error(`Expected at least 2 tokens, found ${tokens.length}. Use a longer text.`);
  return { tokens: tokens.length, window, ...(await measure(info, windowsOf(tokens, window), loadOptions)) };
}

async function measure(
  info: ModelInfo,
  windows: readonly number[][],
  options: ModelOptions,
): Promise<Omit<Quality, "tokens" | "window">> {
  const { signal } = options;
  const scoredTokens = windows.reduce((sum, window) => sum + window.length - 1, 0);
  const common = { scoredTokens, backend: "" };

  /** Each call loads a trunk and frees it again: K3's two would need 167 GB together. */
  async function perplexity(path: ModelOptions, onRow?: OnRow): Promise<number> {
    await using model = await loadForMeasuring(info, path);
    common.backend = model.backend.name;
    const report = beginStep(options, `Scoring on the ${path.exact ? "exact" : "default"} path`);
    let [done, loss] = [0, 0];
    for (const window of windows) {
      let next = 1;
      for await (const logits of model.evaluate(window.slice(0, -1), { signal })) {
        const distribution = new Distribution(logits);
        loss -= distribution.logProbability(window[next++]);
        await onRow?.(logits, distribution, done);
        done++;
        report(done / scoredTokens);
      }
    }
    return Math.exp(loss / scoredTokens);
  }

  if (options.exact) return { exact: { perplexity: await perplexity(options) }, ...common };

  await using stored = await StoredRows.create(scoredTokens, info.vocabularySize);
  // A trace describes one load, so only the default path is traced.
  const exact = await perplexity({ ...options, exact: true, trace: undefined }, (logits) => stored.append(logits));
  let [divergence, agreements] = [0, 0];
  const rounded = await perplexity(options, async (_, distribution, index) => {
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

export function qualityToText({ tokens, scoredTokens, window, backend, exact, default: rounded }: Quality): string {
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
