import { mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchFolder } from "../../tools/test-data.ts";
import { readFolder } from "./folder.ts";
import { readLedger } from "./ledger.ts";
import { inTimeOrder } from "./order.ts";
import { reconcile } from "./reconcile.ts";
import { render } from "./report.ts";
import { centsOf } from "./values.ts";

function ledger(text, order) {
  const path = join(scratchFolder(), "a.csv");
  writeFileSync(path, text);
  return readLedger(path, order);
}
const HEADER = "date,description,amount,balance\n";

test("amounts are exact, and a bank's export reads like a plain file", () => {
  const amounts = ["0.1", "-1,234.50", "1.234,5", "(12)", "1,234,567", "90071992547409.93"];
  expect(amounts.map(centsOf)).toEqual([10n, -123450n, 123450n, -1200n, 123456700n, 9007199254740993n]);
  const plain = ledger(`${HEADER}2026-11-01,a;b,0.10,0.10\n2026-11-02,c,1000.20,1000.30`);
  const exported = ledger(
    '\uFEFFStatement\r\n\r\n"Amount";"Date";"Description";"Balance"\r\n1.000,20;2026/11/2;c;1.000,30\r\n0,10;2026/11/1;"a;b";0,10\r\n',
  );
  expect(exported.entries.map(({ line, ...entry }) => entry)).toEqual(plain.entries.map(({ line, ...entry }) => entry));
  expect(reconcile(exported)).toMatchObject({ findings: [], totals: { in: "1000.30", unexplained: "0.00" } });
});

test.each([
  ["01/02/2026,a,1,1", '"01/02/2026"'],
  ["2026-02-30,a,1,1", '"2026-02-30"'],
  ['2026-02-01,a,"1,234",1', '"1,234"'],
  ["2026-02-01,a,1,1.234", '"1.234"'],
  ["2026-02-01,a,1,50,1", "5"],
])("%s stops with its line", (row, found) => {
  expect(() => ledger(`${HEADER}\n${row}\n`)).toThrow(new RegExp(`a.csv: Line 3: Expected .*, found ${found}\\.`));
});

test("text stays text, and a review that is not whole says so", () => {
  const account = reconcile(ledger(`${HEADER}2026-11-01,a,1,1\n2026-11-02,"<b>\n# [x](y)",1,5`));
  const choice = { finish_reason: "length", message: { content: "1. ![a](http://b)\n---\n\x1b<img>" } };
  const answers = [{ response: { body: { choices: [choice] } } }, { error: { message: "Too long." } }, undefined];
  const report = render("demo", [{ ...account, name: "a|b" }, account, account], answers);
  expect(report).toContain("| a\\|b | 0.00 |");
  expect(report).toContain("(\\<b\\> \\# \\[x\\](y), 1.00)");
  expect(report).toContain("> 1\\. !\\[a\\](http\\://b)\n>\n> \\---\n>\n> \\<img\\>\n");
  expect(report.match(/^\*\*[^.:]+/gm)).toEqual([
    "**The review was cut short",
    "**The review failed",
    "**No review yet",
  ]);
});

test("one day's entries, newest first, add up", () => {
  const rows = ["C;-3.040,00;879,45", "B;-2.980,55;3.919,45", "A;-3.100,00;6.900,00"].map((row) => `2026-11-27;${row}`);
  const text = `\uFEFFDate;Description;Amount;Balance\n${rows.join("\n")}`;
  for (const bytes of [text, Buffer.from(text, "utf16le")]) {
    expect(reconcile(ledger(bytes))).toMatchObject({
      findings: [],
      totals: { opening: "10000.00", closing: "879.45", unexplained: "0.00" },
    });
  }
});

test("a right ledger has no break in any order, and a wrong amount never passes in silence", () => {
  // Small amounts make balances recur.
  const step = fc.record({ cents: fc.bigInt(-3n, 3n), day: fc.integer({ min: 1, max: 3 }), place: fc.nat() });
  const property = fc.property(fc.array(step, { minLength: 2, maxLength: 12 }), (steps) => {
    let balanceCents = 100n;
    const entries = steps
      .toSorted((a, b) => a.day - b.day)
      .map(({ cents, day, place }, line) => {
        balanceCents += cents;
        return { line, date: `2026-11-0${day}`, description: `${line}`, cents, balanceCents, place };
      });
    const findingsOf = (listed) => {
      try {
        return reconcile({ entries: inTimeOrder(listed) }).findings;
      } catch (error) {
        expect(error.message).toContain("--order");
        return undefined;
      }
    };
    expect(findingsOf(entries.toSorted((a, b) => a.place - b.place)) ?? []).toEqual([]);
    expect(reconcile({ entries: inTimeOrder(entries.toReversed(), "newest-first") }).findings).toEqual([]);
    // Nothing checks the first entry's amount, so the wrong one is kept from either end of the first day.
    const at = entries.findIndex(
      ({ date }, at) => at > 0 && (date > entries[0].date || entries[at + 1]?.date === date),
    );
    if (at < 0) return;
    const wrong = entries.with(at, { ...entries[at], cents: 1000n });
    const { findings } = reconcile({ entries: inTimeOrder(wrong, "oldest-first") });
    expect(findings).toEqual([expect.stringMatching(`^Line ${at} `)]);
    expect(findingsOf(wrong) ?? findings).toEqual(findings);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("days newest first with their entries oldest first, or sorted by amount, add up", () => {
  const [a, b, c, d, e] = ["1,a,1,11", "1,b,2,13", "2,c,-9,4", "2,d,30,34", "2,e,5,39"].map(
    (row) => `2026-11-0${row}\n`,
  );
  for (const rows of [c + d + e + a + b, c + a + b + e + d]) {
    const account = reconcile(ledger(HEADER + rows));
    expect(account).toMatchObject({ findings: [], totals: { opening: "10.00", closing: "39.00" } });
    expect(render("demo", [account], [])).toContain("another order than the file's");
  }
});

test("dates keep a slip from passing for the other order", () => {
  const { findings } = reconcile(ledger(`${HEADER}2026-11-01,a,50,150\n2026-11-02,b,-20,100`));
  expect(findings).toEqual([expect.stringContaining("should leave 130.00")]);
});

test("an order that nothing shows is asked for, and so are signs that are the other way round", () => {
  const refund = `${HEADER}2026-11-01,a,-5,95\n2026-11-01,b,5,100`;
  expect(() => ledger(refund)).toThrow("--order oldest-first or --order newest-first");
  const openings = ["oldest-first", "newest-first"].map((order) => reconcile(ledger(refund, order)).totals.opening);
  expect(openings).toEqual(["100.00", "95.00"]);
  expect(() => ledger(`${HEADER}2026-11-01,a,5,95\n2026-11-02,b,7,88\n2026-11-03,c,1,87`)).toThrow("other sign");
});

test("a quote inside a description is text, and one that would swallow entries stops with its line", () => {
  const rows = (...texts) => HEADER + texts.map((text, at) => `2026-11-0${at + 1},${text},1,${at + 1}\r\n`).join("");
  const { entries } = ledger(rows('"a, b,\r\nc, d"', 'pipe 5"', '"Big" order'));
  expect(entries.map(({ line, description }) => [line, description])).toEqual([
    [2, "a, b,\nc, d"],
    [4, 'pipe 5"'],
    [5, '"Big" order'],
  ]);
  for (const last of ['pipe 5"', "c"]) expect(() => ledger(rows("a", '"Acme', last))).toThrow(/Line 3: .*the quote/);
});

test("every file is read, refused or named, and all problems come at once", () => {
  const folder = scratchFolder();
  const save = (name, text = `${HEADER}2026-11-01,a,1,1`) => writeFileSync(join(folder, name), text);
  for (const name of ["bank.CSV", "bank.xlsx", "~$card.xlsx", "notes.txt", "report.md"]) save(name);
  mkdirSync(join(folder, "older"));
  const { ledgers, leftOut } = readFolder(folder, [join(folder, "report.md")]);
  expect(ledgers.map(({ name }) => name)).toEqual(["bank.CSV"]);
  expect(render("demo", [], [], leftOut)).toContain("not CSV files: bank.xlsx, notes.txt, older.");

  for (const name of ["card.xlsx", "huge.csv"]) save(name);
  save("wide.csv", `${HEADER}2026-11-01,a,${"1".repeat(10_000)},1`);
  truncateSync(join(folder, "huge.csv"), 10_000_001);
  expect(() => readFolder(folder, [])).toThrow(
    /card.xlsx: Expected CSV.*huge.csv: .*10 MB.*wide.csv: Line 2: .*10000/s,
  );
});
