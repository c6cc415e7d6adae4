// Decode speed on the rig with and without drafts, on trained weights.
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { autoDrafter, chatFormatDrafter, modelDrafter, ngramDrafter } from "@k3-engine/drafter";
import { type BenchVariant, compareVariants } from "@k3-engine/io-scheduler/instruments";
import { type Drafter, loadModel, type Model, type Prompt } from "@k3-engine/moe-runtime";
import { resolveModel } from "../../packages/cli/src/model-name.ts";
import { method, table, withRange } from "../../packages/diagnostics/src/format.ts";
import { BOUND, rigAt } from "../drives/bench.ts";
import { GRANITE } from "../drives/decode.ts";
import { claimedReads } from "../drives/evidence.ts";
import { isolateSettings } from "../drives/k3.ts";

const DRAFT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const PASSAGE =
  "The ferry left the harbour at six, carrying forty sheep, two bicycles and a piano that nobody had ordered. " +
  "By noon the wind had turned, and the captain was asking who could play it.";
const PROMPTS: Record<string, Prompt> = {
  prose: "The history of the printing press begins",
  copy: `Text: ${PASSAGE}\nThe same text again: The ferry left`,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "1" },
    tokens: { type: "string", default: "24" },
    rate: { type: "string", default: `${BOUND / 1e6}` },
    model: { type: "string", default: GRANITE },
  },
});
const maxTokens = Number(values.tokens);
const names = positionals.length > 0 ? positionals : Object.keys(PROMPTS);
const unknown = names.find((name) => !Object.hasOwn(PROMPTS, name));
if (unknown) throw new Error(`Expected prose or copy, got ${unknown}.`);

type Measure = "tokensPerSecond" | "bytesPerToken" | "proposed" | "accepted";

/** Each run gets a new drafter, which has learned nothing, as in `k3 run`. */
function variant(name: string, prompt: Prompt, create: () => Drafter | null): BenchVariant<Measure> {
  return {
    name,
    async run() {
      const inner = create();
      let asked = 0;
      const drafter = inner && {
        begin(target: Model["info"]) {
          asked++;
          return inner.begin(target);
        },
      };
      const before = model.readStats().drives;
      const generation = model.generate(prompt, { maxTokens, temperature: 0, ignoreEos: true, drafter });
      let promptBytes: number | undefined;
      for await (const _ of generation.steps()) promptBytes ??= model.readStats().expertBytesRead;
      const { drives, expertBytesRead } = model.readStats();
      const { decodeTokensPerSecond: tokensPerSecond, draft } = generation.stats;
      const bytesPerToken = (expertBytesRead - (promptBytes ?? 0)) / (maxTokens - 1);
      const read = drives.map(({ path, bytesRead }, i) => ({ path, bytesRead: bytesRead - before[i].bytesRead }));
      return {
        measures: { tokensPerSecond, bytesPerToken, ...draft },
        fired: (inner ? asked > 0 : draft.proposed === 0) && !warnings.includes("drafter failed"),
        output: generation.tokens.join(),
        reads: claimedReads(read, rig.paths, warnings),
      };
    },
  };
}

const [source, draftFolder] = [await resolveModel(values.model), await resolveModel(DRAFT_MODEL)];
isolateSettings();
// The rig's drives live in memory, so one stands for the four mirrors.
using rig = rigAt([Number(values.rate)]);
const folder = join(rig.paths[0], "model");
await cp(source, folder, { recursive: true, dereference: true });
let warnings = "";
const onWarning = (message: string): void => {
  warnings += message;
  console.error(message);
};
await using small = await loadModel(draftFolder, { context: 512, reuseState: false });
await using model = await loadModel(folder, { context: 512, cache: 0, trunkCopy: false, onWarning });

const auto = (...more: Drafter[]): Drafter => autoDrafter([chatFormatDrafter(model.info), ngramDrafter(), ...more]);
for (const name of names) {
  const prompt = PROMPTS[name];
  // The runs then resume from this one's state, and none spends its time on the prompt.
  for await (const _ of model.generate(prompt, { maxTokens: 2, temperature: 0 }));
  const variants = [variant("none", prompt, () => null), variant("auto", prompt, auto)];
  if (name === "prose") variants.push(variant("auto with SmolLM2", prompt, () => auto(modelDrafter(small))));
  variants.push(variant("SmolLM2, every draft", prompt, () => modelDrafter(small)));
  const comparison = await compareVariants(variants, { paths: rig.paths, rounds: Number(values.rounds) });
  const rows = comparison.results.map(({ name, measures: { tokensPerSecond, bytesPerToken, proposed, accepted } }) => [
    name,
    withRange(tokensPerSecond, (rate) => rate.toPrecision(3)),
    `${tokensPerSecond.ratio.toFixed(3)}x`,
    `${bytesPerToken.ratio.toFixed(3)}x`,
    `${accepted.median} of ${proposed.median}`,
  ]);
  const heading = [`Drafter (${name}, ${maxTokens} tokens)`, "Tokens/s", "Of none", "Bytes a token", "Drafts accepted"];
  console.log(`${table(heading, rows)}\n\nAll runs gave the same tokens. ${method(comparison)}\n`);
}
