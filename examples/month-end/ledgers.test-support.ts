import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { strToU8, zipSync } from "fflate";
import { scratchFolder } from "../../tools/test-data.ts";
import type { Outcome } from "./batch.ts";
import { ledgerOf, type ReadOptions } from "./ledger.ts";
import { markdownOf } from "./markdown.ts";
import type { Account } from "./reconcile.ts";
import { reportOf } from "./report.ts";
import { readTable } from "./table.ts";

type Cell = string | number;

export const HEADER = "date,description,amount,balance\n";

export function ledger(text: string | Buffer, options?: ReadOptions, name = "a.csv") {
  const path = join(scratchFolder(), name);
  writeFileSync(path, text);
  return ledgerOf(name, readTable(path), options);
}

export function blocksFor(accounts: Account[], given: Outcome[] = [], leftOut: string[] = []) {
  const outcomes = accounts.map((_, at) => given[at] ?? { flaw: "None." });
  return reportOf({ model: "demo", accounts, outcomes, leftOut });
}

export const markdownFor = (...facts: Parameters<typeof blocksFor>) =>
  markdownOf(blocksFor(...facts), () => "plot.svg");

/** Numbers are shown as dates in the first column, and in euros in the others. */
export function workbookOf(sheets: Record<string, Cell[][]>, edit = (xml: string) => xml) {
  const each = <T>(make: (name: string, n: number) => T) => Object.keys(sheets).map((name, at) => make(name, at + 1));
  const cell = (value: Cell, column: number, row: number) => {
    const place = `r="${"ABCDEFG"[column]}${row}"`;
    if (typeof value === "number") return `<c ${place} s="${column === 0 ? 1 : 2}"><v>${value}</v></c>`;
    return `<c ${place} t="inlineStr"><is><t>${value}</t></is></c>`;
  };
  const rowsOf = (rows: Cell[][]) =>
    rows.map(
      (cells, at) => `<row r="${at + 1}">${cells.map((value, column) => cell(value, column, at + 1)).join("")}</row>`,
    );
  const relation = (id: string, type: string, target: string) =>
    `<Relationship Id="${id}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/${type}" Target="${target}"/>`;
  const files = [
    [
      "workbook.xml",
      `<workbook><sheets>${each((name, n) => `<sheet name="${name}" r:id="r${n}"/>`).join("")}</sheets></workbook>`,
    ],
    [
      "_rels/workbook.xml.rels",
      `<Relationships>${each((_, n) => relation(`r${n}`, "worksheet", `${n}.xml`)).join("")}${relation("s", "styles", "styles.xml")}</Relationships>`,
    ],
    [
      "styles.xml",
      '<styleSheet><numFmts><numFmt numFmtId="164" formatCode="#,##0.00 [$€-407]"/><numFmt numFmtId="165" formatCode="\\$0"/></numFmts>' +
        '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>',
    ],
    ...each((name, n) => [
      `${n}.xml`,
      edit(`<worksheet><sheetData>${rowsOf(sheets[name]).join("")}</sheetData></worksheet>`),
    ]),
  ];
  return zipSync(Object.fromEntries(files.map(([name, xml]) => [`xl/${name}`, strToU8(xml)])));
}
