// How memory and time grow with the context, beside how the arithmetic does.
import { percent, table } from "../../packages/diagnostics/src/format.ts";
import { readArchitecture } from "../../packages/moe-runtime/src/model-info.ts";
import { configOf } from "../../packages/moe-runtime/src/models/kimi-sizes.ts";
import { Matrix, weightsIn } from "../../packages/moe-runtime/src/weights/spec.ts";
import { report, runArguments, scratchFolder, writeCheckpoint } from "../drives/k3.ts";

const LENGTHS = [4096, 8192, 16_384, 32_768];
const REPLY_TOKENS = 200;

/** The multiply-adds of a token in the layers: those of any token, and those for each earlier one. */
async function arithmetic(model: string): Promise<{ fixed: number; perPosition: number }> {
  const config = configOf({ preset: "tiny" });
  const { layers, experts } = await readArchitecture(model);
  const trunk = weightsIn(layers).reduce((sum, w) => sum + (w instanceof Matrix ? w.rows * w.columns : 0), 0);
  const expert = 3 * (config.routed_expert_hidden_size as number) * config.moe_intermediate_size;
  const heads = config.linear_attn_config.full_attn_layers.length * config.num_attention_heads;
  return {
    fixed: trunk + experts.layers.length * experts.perToken * expert,
    perPosition: heads * (2 * config.kv_lora_rank + config.qk_rope_head_dim),
  };
}

export async function context(): Promise<string> {
  using scratch = scratchFolder();
  const model = await writeCheckpoint(scratch.path, "--preset tiny");
  const { fixed, perPosition } = await arithmetic(model);
  const runs = [];
  for (const tokens of LENGTHS) {
    const { stats } = await report(runArguments(model, tokens, REPLY_TOKENS));
    runs.push({
      tokens,
      ...stats.memory,
      prefillSeconds: stats.firstTokenSeconds,
      prefillWork: tokens * (fixed + (perPosition * tokens) / 2),
      decodeMs: 1000 / stats.decodeTokensPerSecond,
      decodeWork: fixed + perPosition * tokens,
    });
  }
  const [first] = runs;
  const rows = runs.map((run) => {
    const growth = (key: `prefill${"Seconds" | "Work"}` | `decode${"Ms" | "Work"}`): string =>
      `${(run[key] / first[key]).toFixed(1)}x`;
    return [
      `${run.tokens}`,
      ...[run.plan.bytes.sequences, run.plan.bytes.pass, run.peakBytes].map((bytes) => (bytes / 1e6).toFixed(0)),
      percent(run.peakBytes / run.plan.totalBytes),
      ...[run.prefillSeconds.toFixed(2), growth("prefillSeconds"), growth("prefillWork")],
      ...[run.decodeMs.toFixed(2), growth("decodeMs"), growth("decodeWork")],
    ];
  });
  const timed = (name: string): string[] => [name, "Growth", "Arithmetic"];
  const memory = ["Sequence, MB", "Pass", "Peak", "Of the plan"];
  return table(["Tokens", ...memory, ...timed("Prefill, s"), ...timed("Decode, ms a token")], rows);
}
