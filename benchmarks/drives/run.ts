// Measures the I/O scheduler on the drive rig and prints Markdown. See README.md.
import { parseArgs } from "node:util";
import { BOUND, RATES_MB } from "./bench.ts";
import { engine } from "./engine.ts";
import { cacheSizes, lookAheadSynthetic, lookAheadTrained } from "./fewer-bytes.ts";
import { isolateSettings } from "./k3.ts";
import { dispatch, instruments } from "./overhead.ts";
import { ladder, layouts, policies, slowDrive, slowdown } from "./scheduling.ts";
import { printSections, type Sections } from "./sections.ts";

const sections: Sections<number> = {
  layouts: ["Share of the bound (replayed synthetic routes)", layouts],
  policies: ["Against other policies (replayed synthetic routes)", policies],
  ladder: ["The drive ladder", ladder],
  "slow-drive": ["A drive ten times slower than the slowest", slowDrive],
  slowdown: ["A drive that slows to a quarter", slowdown],
  instruments: ["Monitor and trace on the rig", instruments],
  dispatch: ["Dispatch at 64 GB/s (simulated drives)", dispatch],
  run: ["`k3 run --cache 0` (synthetic weights)", engine],
  "look-ahead": ["Look-ahead on trained models (this machine's disk, not the rig)", lookAheadTrained],
  "look-ahead-cost": ["Look-ahead on synthetic weights", lookAheadSynthetic],
  cache: ["Cache sizes, from cold (this machine's disk, not the rig)", cacheSizes],
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "3" } },
});
if (!/^[1-9]\d*$/.test(values.rounds) || positionals.some((name) => !Object.hasOwn(sections, name))) {
  console.error(`Usage: run.ts [--rounds N] [SECTION...]\nSections: ${Object.keys(sections).join(", ")}`);
  process.exit(2);
}
isolateSettings();

console.log(
  `Rate-limited drives of ${RATES_MB.join(", ")} MB/s; the bound is ${BOUND / 1e6} MB/s. ` +
    `Medians and ranges of ${values.rounds} interleaved rounds.`,
);
await printSections(sections, positionals, Number(values.rounds));
