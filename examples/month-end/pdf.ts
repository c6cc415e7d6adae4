// The report as a PDF, through pdfmake.
import { createRequire } from "node:module";
import pdfmake from "pdfmake";
import type { Content, StyleDictionary } from "pdfmake/interfaces.js";
import type { Block, Item } from "./report.ts";
import { oneLine } from "./words.ts";

const [BLUE, GREY, RED] = ["#1f5fa8", "#555555", "#c0392b"];
const STYLES: StyleDictionary = {
  title: { fontSize: 22, bold: true, color: BLUE, marginBottom: 4 },
  heading: { fontSize: 14, bold: true, color: BLUE, margin: [0, 14, 0, 6] },
  subheading: { fontSize: 11, bold: true, margin: [0, 8, 0, 2] },
  paragraph: { marginBottom: 4 },
  note: { fontSize: 8, color: GREY, margin: [0, 2, 0, 4] },
  warning: { color: RED, bold: true, marginBottom: 4 },
  quote: { italics: true, margin: [12, 2, 12, 8] },
};

const fonts = createRequire(import.meta.url)("pdfmake/fonts/Roboto.js");
pdfmake.setFonts(fonts);
pdfmake.setUrlAccessPolicy(() => false);
pdfmake.setLocalAccessPolicy((path) => Object.values(fonts.Roboto).includes(path));

/** A word that is wider than its column would push the others off the page, so it gets places to break. */
const wrapped = (text: string): string[] => oneLine(text).match(/\s*\S{1,24}/gu) ?? [];

/** A line may break after a hyphen, and not after a minus sign. */
const withMinus = (text: string): string => text.replace(/-(?=[€£$]|[A-Z]{3}\u00a0)/g, "−");

function itemOf({ lead, text, items = [] }: Item): Content {
  const line = { text: [{ text: `${oneLine(lead)} `, bold: true }, withMinus(oneLine(text))] };
  if (items.length === 0) return line;
  return { stack: [line, { ul: items.map(itemOf), color: GREY, marginTop: 2 }] };
}

function contentOf(block: Block): Content {
  if (block.kind === "plot") return { svg: block.svg, font: "Roboto" };
  if (block.kind === "list") {
    const items = block.items.map((item) => ({ stack: [itemOf(item)], marginBottom: 6, unbreakable: true }));
    return block.isNumbered ? { ol: items } : { ul: items };
  }
  if (block.kind !== "table") return { text: oneLine(block.text), style: block.kind };
  const firstTotal = block.rows.length - block.totals;
  const body = block.rows.map((cells, row) =>
    cells.map((cell, column) => ({
      ...(column === 0
        ? { text: wrapped(cell).join("\u200b") }
        : { text: withMinus(cell), alignment: "right" as const, noWrap: true }),
      bold: row === 0 || row >= firstTotal,
    })),
  );
  const widths = block.rows[0].map((_, column) => (column === 0 ? "*" : "auto"));
  return { table: { headerRows: 1, widths, body }, layout: "lightHorizontalLines", fontSize: 9 };
}

export function pdfOf(blocks: readonly Block[], title: string): Promise<Buffer> {
  // A heading stays on the page of what follows it, and a ledger's section on one page.
  const groups: Block[][] = [];
  for (const block of blocks) {
    const last = groups.at(-1) ?? [];
    const joins =
      block.kind === "subheading" ? last.at(-1)?.kind === "heading" : last.some(({ kind }) => kind === "subheading");
    if (joins) last.push(block);
    else groups.push([block]);
  }
  const footer = (page: number, pages: number): Content => ({
    columns: [title, { text: `Page ${page} of ${pages}`, alignment: "right", width: "auto" }],
    style: "note",
    margin: [48, 16, 48, 0],
  });
  const content = groups.map((group) => ({ stack: group.map(contentOf), unbreakable: group.length > 1 }));
  const defaultStyle = { fontSize: 10, lineHeight: 1.15 };
  return pdfmake
    .createPdf({
      info: { title },
      language: "en",
      pageSize: "A4",
      pageMargins: 48,
      defaultStyle,
      styles: STYLES,
      footer,
      content,
    })
    .getBuffer();
}
