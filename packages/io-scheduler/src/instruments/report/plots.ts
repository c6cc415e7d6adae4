// The page's plots, as inline SVG. Colours come from the page's style sheet, by class.
import type { PlottedBarrier } from "./barriers.ts";
import { takeLane } from "./perfetto.ts";
import type { TraceSummary } from "./summary.ts";
import { duration, figure, percent, printable, size, timeParts } from "./wording.ts";

const WIDTH = 960;
const LEFT = 150;
const RIGHT = WIDTH - 30;
const TOP = 18;
const AXIS_HEIGHT = 24;
export const DRIVE_COLOURS = ["#2a78c2", "#e08a1e", "#2e9e6b", "#c8559b", "#8467c9", "#3bb3c9", "#a8763e", "#9aa32c"];

type Scale = (value: number) => number;

export function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function driveClass(drive: number): string {
  return `d${drive % DRIVE_COLOURS.length}`;
}

const at = (position: number): number => Math.round(position * 10) / 10;

function scale(from: number, to: number, start: number, end: number): Scale {
  return (value) => at(start + (to > from ? ((Math.max(from, value) - from) / (to - from)) * (end - start) : 0));
}

function svg(label: string, height: number, parts: string[]): string {
  return `<svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${escaped(label)}">${parts.join("")}</svg>`;
}

function text(x: number, y: number, anchor: "start" | "middle" | "end", content: string): string {
  return `<text x="${at(x)}" y="${at(y)}" text-anchor="${anchor}">${escaped(content)}</text>`;
}

function line(className: string, x1: number, y1: number, x2: number, y2: number): string {
  return `<line class="${className}" x1="${x1}" y1="${y1}" x2="${x2}" y2="${y2}"/>`;
}

function box(className: string, x: number, y: number, width: number, height: number, tip: string): string {
  const place = `x="${at(x)}" y="${at(y)}" width="${at(width)}" height="${at(height)}"`;
  return `<rect class="${className}" ${place}><title>${escaped(tip)}</title></rect>`;
}

/** Round values from 0 up to `max`, about `count` of them. */
function ticks(max: number, count: number): number[] {
  // Far below any real time or rate, a step would round to zero.
  if (!(max > 1e-12)) return [0];
  const power = 10 ** Math.floor(Math.log10(max / count));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= max / count) ?? 10);
  return Array.from({ length: Math.floor(max / step) + 1 }, (_, i) => i * step);
}

function timeAxis(totalMs: number, x: Scale, bottom: number): string[] {
  const [unit, unitMs] =
    totalMs > 7.2e6 ? ["h", 3.6e6] : totalMs > 6e5 ? ["min", 6e4] : totalMs > 2e3 ? ["s", 1e3] : ["ms", 1];
  return ticks(totalMs / unitMs, 10).flatMap((tick) => [
    line("grid", x(tick * unitMs), TOP, x(tick * unitMs), bottom + 4),
    text(x(tick * unitMs), bottom + 18, "middle", `${figure(tick)} ${unit}`),
  ]);
}

function valueAxis(max: number, y: Scale, label: (value: number) => string): string[] {
  return ticks(max, 5).flatMap((tick) => [
    line("grid", LEFT, y(tick), RIGHT, y(tick)),
    text(LEFT - 8, y(tick) + 4, "end", label(tick)),
  ]);
}

export function timeBar(summary: TraceSummary): string {
  const parts = timeParts(summary);
  const sumMs = parts.reduce((sum, { ms }) => sum + ms, 0);
  let x = 0;
  const boxes = parts.map(({ key, label, ms }) => {
    const width = sumMs > 0 ? (WIDTH * ms) / sumMs : 0;
    x += width;
    return box(key, x - width, 0, width, 30, `${label}: ${duration(ms)}, ${percent(ms, summary.totalMs)}`);
  });
  return svg("Where the time went", 30, boxes);
}

/** One series a drive, stacked. Its values are amounts per step; `label` gets them per millisecond. */
export function overTime(
  summary: TraceSummary,
  title: string,
  series: number[][],
  label: (v: number) => string,
): string {
  const { timeline, loadEndMs } = summary.plots;
  const bottom = 190;
  const offsetMs = timeline.startMs - summary.startMs;
  const x = scale(0, summary.totalMs, LEFT, RIGHT);
  const edge = (step: number): number => x(Math.min(summary.totalMs, offsetMs + step * timeline.stepMs));
  const count = Math.max(0, Math.ceil((summary.totalMs - offsetMs) / timeline.stepMs));
  let below: number[] = new Array(count).fill(0);
  const tops = series.map((steps) => {
    below = below.map((sum, i) => sum + (steps[i] ?? 0) / timeline.stepMs);
    return below;
  });
  const max = 1.05 * Math.max(0, ...below);
  const y = scale(0, max, bottom, TOP);
  // Each area reaches the axis, so the tallest is painted first.
  const areas = tops.map((top, drive) => {
    const outline = top.map((value, i) => `V${y(value)}H${edge(i + 1)}`).join("");
    return `<path class="${driveClass(drive)}" d="M${edge(0)} ${bottom}${outline}V${bottom}Z"/>`;
  });
  const faults = summary.faults.examples.map(({ atMs, kind, drive }) => {
    const tip = `${printable(summary.drives[drive].name)}: ${kind}`;
    return box(kind === "recovered" ? "recovery" : "fault", x(atMs - summary.startMs) - 1, TOP, 2, bottom - TOP, tip);
  });
  const loaded = loadEndMs === undefined ? undefined : x(loadEndMs - summary.startMs);
  return svg(title, bottom + AXIS_HEIGHT, [
    ...valueAxis(max, y, label),
    ...timeAxis(summary.totalMs, x, bottom),
    ...areas.reverse(),
    ...faults,
    ...(loaded ? [line("mark", loaded, TOP, loaded, bottom), text(loaded, TOP - 6, "middle", "loaded")] : []),
  ]);
}

export function layerBars({ plots: { layers } }: TraceSummary): string {
  const bottom = 150;
  const max = 1.05 * Math.max(...layers.map(({ waitMs, computeMs, barriers }) => (waitMs + computeMs) / barriers));
  const y = scale(0, max, bottom, TOP);
  const pitch = (RIGHT - LEFT) / layers.length;
  const width = Math.min(48, 0.8 * pitch);
  const bars = layers.flatMap(({ layer, barriers, waitMs, computeMs }, i) => {
    const middle = LEFT + (i + 0.5) * pitch;
    const [waited, ended] = [y(waitMs / barriers), y((waitMs + computeMs) / barriers)];
    const tip = `Layer ${layer}: ${duration(waitMs / barriers)} waiting, ${duration(computeMs / barriers)} after`;
    return [
      box("waitMs", middle - width / 2, waited, width, bottom - waited, tip),
      box("expertComputeMs", middle - width / 2, ended, width, waited - ended, tip),
      i % Math.ceil(layers.length / 24) === 0 ? text(middle, bottom + 16, "middle", `${layer}`) : "",
    ];
  });
  const parts = [...valueAxis(max, y, duration), ...bars, text(LEFT - 8, bottom + 16, "end", "layer")];
  return svg("Mean barrier by layer", bottom + AXIS_HEIGHT, parts);
}

/** A band for each drive, with a bar for each piece from its dispatch to its landing. */
export function waterfall({ drives }: TraceSummary, barrier: PlottedBarrier): string {
  const { startMs, endMs, landedMs } = barrier;
  const x = scale(0, endMs - startMs, LEFT, RIGHT);
  const parts: string[] = [];
  let top = TOP + 4;
  for (const [drive, { name }] of drives.entries()) {
    const pieces = barrier.pieces.filter((piece) => piece.drive === drive).sort((a, b) => a.endMs - b.endMs);
    const laneEnds: number[] = [];
    const lanes = pieces.map((piece) => takeLane(laneEnds, piece.startMs, piece.endMs));
    const laneHeight = Math.max(3, Math.min(15, 90 / laneEnds.length));
    const height = Math.max(15, laneHeight * laneEnds.length);
    parts.push(text(LEFT - 8, top + height / 2 + 4, "end", printable(name, 18)));
    for (const [i, piece] of pieces.entries()) {
      const left = x(piece.startMs - startMs);
      const width = Math.max(1, x(Math.min(endMs, piece.endMs) - startMs) - left - 1);
      const y = top + lanes[i] * laneHeight;
      const what = piece.expert === undefined ? `Read ${piece.read}` : `Expert ${piece.expert}`;
      const tip = `${what}: ${size(piece.bytes)} in ${duration(piece.endMs - piece.startMs)}, ${piece.priority}`;
      const className = piece.failed ? "fault" : `${driveClass(drive)} ${piece.priority}`;
      parts.push(box(className, left, y, width, laneHeight - 1, piece.failed ? `${tip}, failed` : tip));
      if (piece.expert !== undefined && laneHeight >= 11 && width >= 24) {
        parts.push(`<text class="inside" x="${at(left + 3)}" y="${at(y + laneHeight / 2 + 3)}">${piece.expert}</text>`);
      }
    }
    top += height + 8;
  }
  const landed = x(Math.min(endMs, landedMs) - startMs);
  return svg(`Barrier ${barrier.barrier}`, top + AXIS_HEIGHT, [
    ...timeAxis(endMs - startMs, x, top),
    ...parts,
    line("mark", landed, TOP, landed, top),
    text(landed, TOP - 6, "end", "last read landed"),
  ]);
}
