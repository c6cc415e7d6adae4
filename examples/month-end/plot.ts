// An account's balance at the end of each day, as SVG. It holds only numbers and dates, and so no text of a ledger's.
import { dayAndMonth, dayOf } from "./dates.ts";
import type { Account } from "./reconcile.ts";

const [WIDTH, HEIGHT] = [500, 115];
const [LEFT, RIGHT, TOP, BOTTOM] = [58, WIDTH - 18, 8, HEIGHT - 20];

/** The days of its findings are marked. */
export function plotOf({ entries, totals, findings }: Account): string {
  const closings = new Map(entries.map(({ date, balanceCents }) => [dayOf(date), Number(balanceCents) / 100]));
  const days = [...closings].sort(([a], [b]) => a - b);
  const [first, last, opening] = [days[0][0] - 1, days[days.length - 1][0] + 1, Number(totals.opening) / 100];
  const low = days.reduce((least, [, value]) => Math.min(least, value), Math.min(0, opening));
  const high = days.reduce((most, [, value]) => Math.max(most, value), Math.max(0, opening));
  const rough = Math.max(1, (high - low) / 4);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough) as number;
  const [from, to] = [Math.floor(low / step), Math.max(Math.ceil(high / step), Math.floor(low / step) + 1)];
  const x = (day: number): number => Math.round(LEFT + ((day - first) / (last - first)) * (RIGHT - LEFT));
  const y = (value: number): number => Math.round(BOTTOM - ((value / step - from) / (to - from)) * (BOTTOM - TOP));

  const label = (x: number, y: number, anchor: string, text: string): string =>
    `<text x="${x}" y="${y}" text-anchor="${anchor}" font-size="8" fill="#555">${text}</text>`;
  const grid = Array.from({ length: to - from + 1 }, (_, at) => (from + at) * step || 0).map(
    (value) =>
      `<path d="M${LEFT} ${y(value)}H${RIGHT}" stroke="${value === 0 ? "#888" : "#ddd"}" stroke-width="0.5"/>` +
      label(LEFT - 6, y(value) + 3, "end", value.toLocaleString("en")),
  );
  const spacing = Math.ceil((last - first) / 7);
  const ticks = Array.from({ length: Math.ceil((last - first - 1) / spacing) }, (_, at) => first + 1 + at * spacing);
  const line = `M${LEFT} ${y(opening)}${days.map(([day, value]) => `H${x(day)}V${y(value)}`).join("")}H${RIGHT}`;
  const marked = new Set(findings.flatMap((finding) => finding.entries.map(({ date }) => dayOf(date))));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}" font-family="Roboto, sans-serif">`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="white"/>`,
    `<path d="${line}V${y(0)}H${LEFT}Z" fill="#e8f0f9"/>`,
    ...grid,
    ...ticks.map((day) => label(x(day), BOTTOM + 14, "middle", dayAndMonth(day * 86_400_000))),
    `<path d="${line}" fill="none" stroke="#1f5fa8" stroke-width="1.5"/>`,
    ...[...marked].map((day) => `<circle cx="${x(day)}" cy="${y(closings.get(day) as number)}" r="3" fill="#c0392b"/>`),
    "</svg>",
  ].join("\n");
}
