// A summary as tables and sentences, shared by the terminal and the page.

import { passCount, type TraceSummary } from "./summary.ts";
import type { FaultRecord } from "./trace-format.ts";

export interface Table {
  /** The first row holds the headings. */
  readonly rows: readonly (readonly string[])[];
  /** Aligned left; the others hold numbers. */
  readonly textColumns: readonly number[];
}

const TIME_LABELS: Readonly<Record<keyof TraceSummary["time"], string>> = {
  loadMs: "Loading",
  waitMs: "Waiting for drives",
  expertComputeMs: "Experts, after their reads",
  otherComputeMs: "Other compute",
  outsideMs: "Outside passes",
};

const FAULT_LABELS: Readonly<Record<FaultRecord["kind"], string>> = {
  badCopy: "bad copy",
  failed: "failed",
  stalled: "stalled",
  recovered: "recovered",
};

export function figure(value: number): string {
  return String(value >= 1000 ? Math.round(value) : Number(value.toPrecision(3)));
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${figure(Math.round(ms * 1000) / 1000)} ms`;
  if (ms < 600_000) return `${figure(ms / 1000)} s`;
  return ms < 7_200_000 ? `${figure(ms / 60_000)} min` : `${figure(ms / 3_600_000)} h`;
}

export function size(bytes: number): string {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log10(bytes / 0.9995) / 3)));
  return `${figure(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function percent(part: number, whole = 1): string {
  return `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;
}

/** A name from a trace must not move a terminal's cursor, or take over the page. */
export function printable(text: string, maxLength = 300): string {
  const clean = text.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, " ");
  const half = maxLength >> 1;
  return clean.length > maxLength ? `${clean.slice(0, half - 1)}…${clean.slice(-half)}` : clean;
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function timeParts({ time }: TraceSummary): { key: keyof typeof time; label: string; ms: number }[] {
  const keys = Object.keys(TIME_LABELS) as (keyof typeof time)[];
  return keys.map((key) => ({ key, label: TIME_LABELS[key], ms: time[key] })).filter(({ ms }) => ms >= 0.001);
}

export function tablesOf(summary: TraceSummary): Record<"time" | "passes" | "drives" | "slowest" | "faults", Table> {
  const { totalMs, startMs, passes, drives, barriers } = summary;
  const name = (drive?: number): string => (drive === undefined ? "-" : printable(drives[drive].name));
  const table = (textColumns: number[], headings: string[], rows: string[][]): Table => ({
    textColumns,
    rows: rows.length > 0 ? [headings, ...rows] : [],
  });
  return {
    time: table(
      [0],
      ["Part", "Time", "Share"],
      [...timeParts(summary), { label: "Total", ms: totalMs }].map(({ label, ms }) => [
        label,
        duration(ms),
        percent(ms, totalMs),
      ]),
    ),
    passes: table(
      [0],
      ["Passes", "Count", "Rows", "Tokens", "Time each", "Read each", "Waiting", "Experts", "Other"],
      Object.entries({ Prompt: passes.prompt, "One row": passes.oneRow, "Drafted or shared": passes.manyRows })
        .filter(([, kind]) => kind.passes > 0)
        .map(([label, kind]) => [
          ...[label, `${kind.passes}`, `${kind.rows}`, `${kind.tokens}`],
          ...[duration(kind.totalMs / kind.passes), size(kind.bytes / kind.passes)],
          ...[kind.waitMs, kind.expertComputeMs, kind.otherComputeMs].map((ms) => percent(ms, kind.totalMs)),
        ]),
    ),
    drives: table(
      [0],
      ["Drive", "Read", "Share", "Rate while busy", "Busy", "Landed last", "Mean gap"],
      drives.map((drive, i) => [
        ...[name(i), size(drive.bytes), percent(drive.share), `${size(drive.bytesPerBusySecond)}/s`],
        percent(drive.busyShare),
        barriers > 0 ? percent(drive.landedLast, barriers) : "-",
        drive.totalGapMs > 0 ? duration(drive.meanGapMs) : "-",
      ]),
    ),
    slowest: table(
      [7],
      ["Slowest barriers", "At", "Layer", "Rows", "Read", "Took", "Gap", "Landed last"],
      summary.slowestBarriers.map((slow) => [
        ...[`${slow.barrier}`, duration(slow.startMs - startMs), `${slow.layer ?? "-"}`, `${slow.rows ?? "-"}`],
        ...[size(slow.bytes), duration(slow.endMs - slow.startMs)],
        ...[slow.gapMs === undefined ? "-" : duration(slow.gapMs), name(slow.lastDrive)],
      ]),
    ),
    faults: table(
      [1, 2],
      ["Fault at", "Drive", "What happened"],
      summary.faults.examples.map(({ atMs, drive, kind, message }) => [
        duration(atMs - startMs),
        name(drive),
        message ? `${FAULT_LABELS[kind]}: ${printable(message)}` : FAULT_LABELS[kind],
      ]),
    ),
  };
}

export function notesOf(summary: TraceSummary): string[] {
  const { complete, drives, passes, prefetch, probeBytes, faults, repeatedExperts: repeated } = summary;
  const loadBytes = drives.reduce((sum, drive) => sum + drive.loadBytes, 0);
  const listed = faults.examples.filter(({ kind }) => kind !== "recovered").length;
  const examples = repeated.examples
    .slice(0, 3)
    .map(
      ({ pass, layer, expert }) => `expert ${expert}${layer === undefined ? "" : ` of layer ${layer}`} in pass ${pass}`,
    );
  return [
    !complete && "The trace has no end: the run was killed, or is still going.",
    loadBytes > 0 && `Loading read ${size(loadBytes)}, which the table of drives leaves out.`,
    repeated.count > 0
      ? `${counted(repeated.count, "expert")} read twice in a pass, such as ${examples.join(", ")}.`
      : passCount(passes) > 0 && "No expert was read twice in a pass.",
    prefetch.bytes > 0 &&
      `Prefetch read ${size(prefetch.bytes)}, of which ${size(prefetch.wastedBytes)} ` +
        `(${percent(prefetch.wastedBytes, prefetch.bytes)}) was never used.`,
    probeBytes > 0 && `The scheduler's probes read ${size(probeBytes)}.`,
    faults.count === 0
      ? "No faults."
      : `${counted(faults.count, "fault")}${listed < faults.count ? `, of which ${listed} are listed` : ""}.`,
  ].filter((note) => note !== false);
}

/** Below this share of the waiting, a drive's lag is the usual scatter of landings. */
const STRAGGLER_SHARE = 0.15;

function aboutDrives({ drives, barriers, time }: TraceSummary): string {
  const [worst] = drives.toSorted((a, b) => b.totalGapMs - a.totalGapMs);
  if (worst && worst.totalGapMs > STRAGGLER_SHARE * time.waitMs) {
    return (
      `, and ${printable(worst.name)} landed last in ${worst.landedLast} of ${counted(barriers, "barrier")}, ` +
      `${duration(worst.meanGapMs)} behind the runner-up on average`
    );
  }
  const used = drives.filter(({ bytes }) => bytes > 0);
  if (used.length === 1) return `, all from ${printable(used[0].name)} at ${size(used[0].bytesPerBusySecond)}/s`;
  const ceiling = used.reduce((sum, drive) => sum + drive.bytesPerBusySecond, 0);
  return used.length > 1 ? ` from ${used.length} drives whose rates add up to ${size(ceiling)}/s` : "";
}

/** One sentence on what bounds the run. */
export function verdictOf(summary: TraceSummary): string {
  const { time, totalMs, passes } = summary;
  const computeMs = time.expertComputeMs + time.otherComputeMs;
  const runningMs = time.waitMs + computeMs + time.outsideMs;
  if (time.waitMs + computeMs === 0) {
    return time.loadMs > 0
      ? "Loading bounds this run: nothing was read or computed after it."
      : "No read was waited for.";
  }
  const of = time.loadMs > 0 ? "of the time after loading" : "of the time";
  const bounds = (subject: string, rest: string): string =>
    time.loadMs > runningMs
      ? `Loading took ${percent(time.loadMs, totalMs)} of this run, and ${subject} the rest: ${rest}.`
      : `${subject[0].toUpperCase()}${subject.slice(1)} this run: ${rest}.`;
  const waiting = percent(time.waitMs, runningMs);
  if (time.waitMs >= Math.max(computeMs, time.outsideMs)) {
    return bounds("the drives bound", `${waiting} ${of} went to waiting for reads${aboutDrives(summary)}`);
  }
  if (computeMs >= time.outsideMs) {
    return bounds(
      "compute bounds",
      `it took ${percent(computeMs, runningMs)} ${of}, and waiting for drives ${waiting}`,
    );
  }
  return passCount(passes) > 0
    ? bounds("time outside passes bounds", `it was ${percent(time.outsideMs, runningMs)} ${of}`)
    : bounds("something other than the drives bounds", `only ${waiting} ${of} went to waiting for reads`);
}

/** Aligned tables for a terminal. The last line says what bounds the run. */
export function summaryToText(summary: TraceSummary): string {
  const blocks = Object.values(tablesOf(summary)).map(({ rows, textColumns }) => {
    const width = (column: number): number => Math.max(...rows.map((row) => row[column].length));
    const pad = (cell: string, i: number): string =>
      textColumns.includes(i) ? cell.padEnd(width(i)) : cell.padStart(width(i));
    return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
  });
  return `${[...blocks, notesOf(summary).join("\n"), verdictOf(summary)].filter(Boolean).join("\n\n")}\n`;
}
