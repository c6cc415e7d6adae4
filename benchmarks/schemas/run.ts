// Measures enforced schemas, and prints Markdown. See README.md.
import { parseArgs } from "node:util";
import { isolateSettings } from "../drives/k3.ts";
import { printSections } from "../drives/sections.ts";
import { clients } from "./clients.ts";
import { costs } from "./costs.ts";
import { passes, randomWeights } from "./grammar.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { tokenizer: { type: "string" }, only: { type: "string" } },
});
isolateSettings();
await printSections<typeof values>(
  {
    random: ["Random weights", randomWeights],
    costs: ["Costs with K3's vocabulary", costs],
    passes: ["Forced text", passes],
    clients: ["Official clients", clients],
  },
  positionals,
  values,
);
