// A summary as one page that needs no network and runs no script.
import type { PlottedBarrier } from "./barriers.ts";
import { DRIVE_COLOURS, driveClass, escaped, layerBars, overTime, timeBar, waterfall } from "./plots.ts";
import type { TraceSummary } from "./summary.ts";
import { duration, figure, notesOf, printable, size, type Table, tablesOf, timeParts, verdictOf } from "./wording.ts";

const STYLE = `
:root { color-scheme: light dark; --ink: #1d232a; --soft: #5b6570; --rule: #dde1e6; --paper: #fff }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ed; --soft: #a0a9b4; --rule: #363d45; --paper: #15191e } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 960px;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem; margin: 0 } h2 { font-size: 1.15rem; margin: 2.2rem 0 .6rem }
h3 { font-size: 1rem; margin: 1.4rem 0 0 } ul { padding-left: 1.2rem; color: var(--soft) }
.verdict { font-size: 1.15rem } .caption { color: var(--soft); font-size: .9rem; margin: .2rem 0 .4rem }
.scroll { overflow-x: auto } table { border-collapse: collapse; margin: .7rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap }
th { color: var(--soft); font-weight: 500 } .text { text-align: left; white-space: normal; min-width: 7rem }
i { display: inline-block; width: .75em; height: .75em; margin-right: .45em; background: var(--colour) }
svg { display: block; width: 100%; min-width: 640px } rect, path { fill: var(--colour) }
text { font-size: 12px; fill: var(--soft) } .inside { font-size: 10px; fill: #fff; pointer-events: none }
.grid { stroke: var(--rule) } .mark { stroke: var(--ink); stroke-dasharray: 3 3 } .prefetch { opacity: .5 }
.loadMs { --colour: #8d99a6 } .waitMs { --colour: #d1603d } .expertComputeMs { --colour: #3d5a98 }
.otherComputeMs { --colour: #86b0dc } .outsideMs { --colour: var(--rule) }
.fault { --colour: #e02020 } .recovery { --colour: var(--ink) }
${DRIVE_COLOURS.map((colour, drive) => `.${driveClass(drive)} { --colour: ${colour} }`).join(" ")}`;

/** `swatches` are the colour classes of the rows under the headings. */
function table({ rows, textColumns }: Table, swatches: string[] = []): string {
  const lines = rows.map((row, r) => {
    const tag = r === 0 ? "th" : "td";
    const swatch = swatches[r - 1] ? `<i class="${swatches[r - 1]}"></i>` : "";
    const cells = row.map((cell, c) => {
      const alignment = textColumns.includes(c) ? ' class="text"' : "";
      return `<${tag}${alignment}>${c === 0 ? swatch : ""}${escaped(cell)}</${tag}>`;
    });
    return `<tr>${cells.join("")}</tr>`;
  });
  return lines.length > 0 ? `<div class="scroll"><table>${lines.join("\n")}</table></div>` : "";
}

function caption(content: string): string {
  return `<p class="caption">${escaped(content)}</p>`;
}

function plot(title: string, explanation: string, svg: string): string {
  return `<h3>${escaped(title)}</h3>${caption(explanation)}<div class="scroll">${svg}</div>`;
}

function drivePlots(summary: TraceSummary): string[] {
  const { stepMs, bytes, inFlightMs } = summary.plots.timeline;
  const faults = summary.faults.count > 0 ? " Red lines are faults." : "";
  return [
    plot(
      "Read rate",
      `Stacked, in the colours of the table, as means over ${duration(stepMs)}.${faults}`,
      overTime(summary, "Read rate", bytes, (bytesPerMs) => `${size(1000 * bytesPerMs)}/s`),
    ),
    plot(
      "Pieces in flight",
      "Where this falls to zero, no drive has work.",
      overTime(summary, "Pieces in flight", inFlightMs, figure),
    ),
  ];
}

function barrierPlot(summary: TraceSummary, title: string, barrier: PlottedBarrier): string {
  const { layer, rows, reads, bytes, startMs, endMs, pieces, lastDrive, gapMs } = barrier;
  const drawn = new Set(pieces.map(({ read }) => read)).size;
  const place = `${layer === undefined ? "" : `, layer ${layer}`}${rows && rows > 1 ? `, ${rows} rows` : ""}`;
  const gap = gapMs === undefined ? "" : `, by ${duration(gapMs)}`;
  const sentences = [
    `Barrier ${barrier.barrier}${place}:`,
    `${size(bytes)} in ${duration(endMs - startMs)}.`,
    lastDrive !== undefined && `${printable(summary.drives[lastDrive].name)} landed last${gap}.`,
    pieces.some(({ priority }) => priority === "prefetch") && "Pale bars are prefetches.",
    drawn < reads && `Only the last ${drawn} of its ${reads} reads are drawn.`,
  ];
  return plot(title, sentences.filter(Boolean).join(" "), waterfall(summary, barrier));
}

/** The page's size does not depend on the length of the trace. */
export function summaryToHtml(summary: TraceSummary, { title = "Trace" }: { title?: string } = {}): string {
  const tables = tablesOf(summary);
  const { plots, drives, barriers } = summary;
  const sections = [
    `<h1>${escaped(printable(title))}</h1>`,
    `<p class="verdict">${escaped(verdictOf(summary))}</p>`,
    `<ul>${notesOf(summary)
      .map((note) => `<li>${escaped(note)}</li>`)
      .join("")}</ul>`,
    "<h2>Where the time went</h2>",
    `<div class="scroll">${timeBar(summary)}</div>`,
    table(
      tables.time,
      timeParts(summary).map(({ key }) => key),
    ),
    table(tables.passes),
    "<h2>Drives</h2>",
    table(
      tables.drives,
      drives.map((_, drive) => driveClass(drive)),
    ),
    barriers > 0 &&
      caption(`Of ${barriers} barriers. The gap is how long the last drive finished after the runner-up.`),
    table(tables.faults),
    ...drivePlots(summary),
    barriers > 0 && "<h2>Barriers</h2>",
    barriers > 0 &&
      caption(
        `${summary.slowestBarriers[0].rows === 1 ? "The plots are of one-row passes. " : ""}A bar is one piece, ` +
          "from dispatch to landing, with the number of its expert.",
      ),
    ...plots.barriers.map(({ title, barrier }) => barrierPlot(summary, title, barrier)),
    plots.layers.length > 0 &&
      plot(
        "Mean barrier by layer",
        "Waiting for drives in orange, experts after their reads in blue.",
        layerBars(summary),
      ),
    table(tables.slowest),
  ];
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escaped(printable(title))}</title>
<style>${STYLE}</style>
${sections.filter(Boolean).join("\n")}
</html>
`;
}
