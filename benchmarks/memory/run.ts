// Measures the built `k3 run` against its memory plan and prints Markdown. See README.md.
import { totalmem } from "node:os";
import { parseArgs } from "node:util";
import { isolateSettings } from "../drives/k3.ts";
import { printSections, type Sections } from "../drives/sections.ts";
import { context } from "./context.ts";
import { interrupt } from "./interrupt.ts";
import { full, limited, longReply, widePass } from "./peaks.ts";
import { pressure } from "./pressure.ts";

const sections: Sections<{ memory?: string; wide?: string }> = {
  full: ["K3's full shape, 2 tokens (sparse files of zeros)", full],
  cgroup: ["K3's full shape under a limit, 2 tokens (sparse files of zeros)", limited],
  pressure: ["A second program takes a third of the memory (synthetic weights)", pressure],
  reply: ["A reply of 2,000 tokens", longReply],
  pass: ["A wide pass (synthetic weights, a quarter of K3's widths)", widePass],
  context: ["Long contexts (tiny synthetic weights)", context],
  interrupt: ["Ctrl-C", interrupt],
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { memory: { type: "string" }, wide: { type: "string" } },
});
if (positionals.some((name) => !Object.hasOwn(sections, name))) {
  console.error(
    `Usage: run.ts [--memory SIZE] [--wide MODEL] [SECTION...]\nSections: ${Object.keys(sections).join(", ")}`,
  );
  process.exit(2);
}
isolateSettings();
console.log(`A machine with ${(totalmem() / 2 ** 30).toFixed(1)} GiB. Each row is one run; a peak is its largest RSS.`);
await printSections(sections, positionals, values);
