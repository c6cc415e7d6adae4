// Draws the plots of docs/benchmarks.md from that page's own tables, so that each figure is written down once.
// An image `![TITLE](plots/NAME.svg "COLUMNS")` shows the table above it. COLUMNS are numbers from 1, such as "2 3".
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { repository } from "../tools/fixtures.ts";

const [WIDTH, LEFT, RIGHT, BAR, GAP, TOP] = [760, 330, 690, 15, 9, 56];
const COLOURS = ["#2a78c2", "#e08a1e", "#2e9e6b"];

/** Each plot's SVG, by its path below docs/. */
export function plotsOf(page: string): Map<string, string> {
  const found = page.matchAll(/((?:^\|.*\n)+)\n!\[(.*)\]\((plots\/\S+) "([\d ]+)"\)/gm);
  return new Map(
    [...found].map(([, table, title, path, columns]) => {
      const [head, , ...rows] = table.trim().split("\n").map(cellsOf);
      return [path, bars(title, head, rows, columns.split(" ").map(Number))];
    }),
  );
}

/** The first is the empty one before the first bar, so columns count from 1. */
function cellsOf(line: string): string[] {
  return line.split("|").map((cell) => cell.replace(/[*`]/g, "").trim());
}

function bars(title: string, head: string[], rows: string[][], columns: number[]): string {
  const valueIn = (cell: string): number => Number.parseFloat(cell.replaceAll(",", "")) || 0;
  const most = Math.max(...rows.flatMap((row) => columns.map((column) => valueIn(row[column]))));
  const rowHeight = BAR * columns.length + GAP;
  const parts = [text(10, 20, title, ' font-weight="bold"')];
  for (const [series, column] of columns.entries()) {
    parts.push(box(10 + 250 * series, 31, 12, COLOURS[series]), text(28 + 250 * series, 42, head[column]));
    for (const [at, row] of rows.entries()) {
      const [y, width] = [
        TOP + at * rowHeight + series * BAR,
        Math.round(((RIGHT - LEFT) * valueIn(row[column])) / most),
      ];
      if (row[column]) parts.push(box(LEFT, y, width, COLOURS[series]), text(LEFT + width + 5, y + 11, row[column]));
      if (series === 0) parts.push(text(LEFT - 8, y + rowHeight / 2 - 1, row[1], ' text-anchor="end"'));
    }
  }
  const size = `width="${WIDTH}" height="${TOP + rows.length * rowHeight}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12">`,
    `<title>${title}</title><rect ${size} fill="white"/>`,
    ...parts,
    "</svg>\n",
  ].join("\n");
}

function text(x: number, y: number, content: string, more = ""): string {
  return `<text x="${x}" y="${y}"${more}>${content.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</text>`;
}

function box(x: number, y: number, width: number, colour: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${BAR - 2}" fill="${colour}"/>`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const docs = join(repository, "docs");
  mkdirSync(join(docs, "plots"), { recursive: true });
  for (const [path, svg] of plotsOf(readFileSync(join(docs, "benchmarks.md"), "utf8")))
    writeFileSync(join(docs, path), svg);
}
