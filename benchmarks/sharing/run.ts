// Measures shared passes with K3's routing shape and prints Markdown. See README.md.
import { parseArgs } from "node:util";
import { type BenchVariant, type Comparison, compareVariants } from "@k3-engine/io-scheduler/instruments";
import { gigabytes, percent, table, withRange } from "../../packages/diagnostics/src/format.ts";
import { footprintOf } from "../../packages/moe-runtime/src/memory/footprint.ts";
import { sequenceBytes } from "../../packages/moe-runtime/src/memory/plan.ts";
import { kimi } from "../../packages/moe-runtime/src/models/kimi.ts";
import { configOf } from "../../packages/moe-runtime/src/models/kimi-sizes.ts";
import { partsOf } from "../../packages/moe-runtime/src/weights/part.ts";
import { isolateSettings } from "../drives/k3.ts";
import { printSections, type Sections } from "../drives/sections.ts";
import { type Measure, variant } from "./stage.ts";

interface Settings {
  readonly rounds: number;
  readonly expertsPerSecond: number;
}

const PROMPT_TOKENS = 4;
/** Jobs, and the tokens of each reply. */
const BATCHES = [
  [2, 16],
  [2, 64],
  [4, 16],
  [4, 64],
  [16, 16],
  [64, 16],
];
const SPEED_HEADING = [
  "Run",
  "Tokens/s",
  "Of the baseline",
  "Reads a token and layer",
  "Mean group",
  "Waiting on reads",
];

async function compare(variants: BenchVariant<Measure>[], rounds: number): Promise<Comparison<Measure>["results"]> {
  return (await compareVariants(variants, { paths: [], rounds })).results;
}

function speedRows(results: Comparison<Measure>["results"], suffix = ""): string[][] {
  return results.map(({ name, measures: { tokensPerSecond, tokenReads, meanGroup, readingShare } }) => [
    name + suffix,
    withRange(tokensPerSecond, (rate) => rate.toFixed(1)),
    tokensPerSecond.ratio.toFixed(3),
    tokenReads.median.toFixed(2),
    meanGroup.median.toFixed(1),
    percent(readingShare.median),
  ]);
}

async function noCache({ rounds, expertsPerSecond }: Settings): Promise<string> {
  const setting = { hasCache: false, expertsPerSecond };
  const one = variant({ sequences: 1, promptTokens: 1, tokens: 32 }, setting, false);
  const many = variant({ sequences: 64, promptTokens: 1, tokens: 3 }, setting, false);
  return table(SPEED_HEADING, speedRows(await compare([{ ...one, name: "1 alone" }, many], rounds)));
}

async function withCache({ rounds, expertsPerSecond }: Settings): Promise<string> {
  const rows = [];
  for (const [sequences, tokens] of BATCHES) {
    const variants = [true, false].map((inTurn) =>
      variant({ sequences, promptTokens: PROMPT_TOKENS, tokens, inTurn }, { hasCache: true, expertsPerSecond }),
    );
    // The longest runs are means of so many passes that one round does.
    const results = await compare(variants, sequences * tokens > 256 ? 1 : rounds);
    rows.push(...speedRows(results, `, ${tokens} tokens each`));
  }
  return table(SPEED_HEADING, rows);
}

/** Only bytes are counted, so the drive is fast and there is one round. */
async function prompts(): Promise<string> {
  const variants = [true, false].map((inTurn) =>
    variant({ sequences: 16, promptTokens: 512, tokens: 1, inTurn }, { hasCache: true, expertsPerSecond: 1e5 }),
  );
  const rows = (await compare(variants, 1)).map(({ name, measures: { passes, bytesRead } }) => [
    name,
    `${passes.median}`,
    (bytesRead.median / 1e6).toFixed(1),
    percent(bytesRead.ratio),
  ]);
  return table(["Prompts of 512 tokens", "Sweeps", "MB read", "Of the baseline"], rows);
}

async function memory(): Promise<string> {
  const architecture = kimi({ ...configOf({ preset: "release" }), isK3: true });
  const footprint = await footprintOf(
    architecture,
    partsOf(architecture, false, () => "BF16"),
  );
  const { rowBytes, logitBytes } = footprint;
  const lengths = [256, 1024, 8192];
  const rows = [1, 2, 4, 16, 64].map((count) => [
    `${count}`,
    ...lengths.map((tokens) => gigabytes(count * (sequenceBytes(footprint, tokens) + rowBytes + logitBytes))),
    gigabytes(count * 512 * rowBytes),
  ]);
  return table(
    ["Sequences", ...lengths.map((tokens) => `GB at ${tokens} tokens`), "GB more to sweep 512 of each"],
    rows,
  );
}

const sections: Sections<Settings> = {
  "no-cache": ["No cache: 64 sequences against one", noCache],
  cache: ["A cache of 25 experts a layer: together against in turn", withCache],
  prompts: ["Shared prompts", prompts],
  memory: ["Memory at K3's size, computed from the footprint", memory],
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "3" }, pace: { type: "string", default: "1500" } },
});
if (
  ![values.rounds, values.pace].every((text) => /^[1-9]\d*$/.test(text)) ||
  positionals.some((name) => !Object.hasOwn(sections, name))
) {
  console.error(
    `Usage: run.ts [--rounds N] [--pace EXPERTS_A_SECOND] [SECTION...]\nSections: ${Object.keys(sections).join(", ")}`,
  );
  process.exit(2);
}
isolateSettings();

console.log(`Synthetic weights, replayed routes (16 of 896) and a simulated drive of ${values.pace} experts a second.`);
await printSections(sections, positionals, { rounds: Number(values.rounds), expertsPerSecond: Number(values.pace) });
