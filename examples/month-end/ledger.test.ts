import { mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchFolder } from "../../tools/test-data.ts";
import { centsOf } from "./amounts.ts";
import { dateReader } from "./dates.ts";
import { readFolder } from "./folder.ts";
import { HEADER, ledger, markdownFor, workbookOf } from "./ledgers.test-support.ts";
import { inTimeOrder } from "./order.ts";
import { reconcile } from "./reconcile.ts";

const accountOf = (read) => reconcile([{ statements: [], ...read }])[0];
const textsOf = (read) => accountOf(read).findings.map(({ text }) => text);
const essence = ({ entries }) => entries.map(({ line, ...entry }) => entry);

test("amounts are exact", () => {
  const amounts = {
    ...{ "0.1": 10n, "-1,234.50": -123450n, "1.234,5": 123450n, "(12)": -1200n, "1,234,567": 123456700n },
    ...{ "4.800,00 €": 480000n, "-$1,234.50": -123450n, "CHF 1’234.50": 123450n, "− 1 234,50 EUR": -123450n },
    ...{
      "12,00-": -1200n,
      "-1.299E+01": -1299n,
      "12.00 DR": -1200n,
      "12,00 H": 1200n,
      "(£ 3.00)": -300n,
      "1,23,456.00": 12345600n,
    },
    ...{
      ".5": 50n,
      "0.30000000000000004": 30n,
      "14837.599999999999": 1483760n,
      "90071992547409.93": 9007199254740993n,
    },
  };
  expect(Object.keys(amounts).map((text) => centsOf(text))).toEqual(Object.values(amounts));
  expect([centsOf("1,234", "point"), centsOf("1.234", "comma"), centsOf("1.230", "point")]).toEqual([
    123400n,
    123400n,
    123n,
  ]);
  for (const text of ["", "-", "1.234", "0.125", "1,2,3", "12 apples", "-1-"])
    expect(() => centsOf(text, "point")).toThrow();
});

test("dates are read in the order that they show, and one that nothing shows is asked for", () => {
  const read = (texts, order) => texts.map(dateReader(texts, order));
  const forms = ["2026/11/2", "20261102", "2026-11-02T10:00:00Z", "02.11.2026", "2.11.26", "02-Nov-2026", "02NOV26"];
  const names = ["Nov 2, 2026", "Monday, November 2nd, 2026", "2. Nov. 2026 09:30", "2 de noviembre de 2026"];
  for (const text of [...forms, ...names]) expect([text, ...read([text])]).toEqual([text, "2026-11-02"]);
  expect(read(["1er févr. 2026", "3. März 2026", "4 juil. 2026"])).toEqual(["2026-02-01", "2026-03-03", "2026-07-04"]);
  expect(read(["01/02/2026", "13/02/2026"], "month-first")).toEqual(["2026-02-01", "2026-02-13"]);
  expect(read(["01/02/2026", "01/13/2026"])).toEqual(["2026-01-02", "2026-01-13"]);
  expect(["day-first", "month-first"].flatMap((order) => read(["01/02/2026"], order))).toEqual([
    "2026-02-01",
    "2026-01-02",
  ]);
  expect(() => read(["01/02/2026", "03/02/2026"])).toThrow("--dates day-first or --dates month-first");
  expect(() => read(["13/02/2026", "02/13/2026"])).toThrow("in one order");
  expect(() => read(["26/11/02", "26/11/03"])).toThrow("where the year is");
});

const CLEAN = `${HEADER}2026-11-02,Café €,4800.00,17300.00\n2026-11-13,Total,-78.15,17221.85\n`;

test.each([
  '\uFEFFStatement\r\n\r\n"Amount (EUR)";"Date";"Description";"Balance"\r\n-78,15;2026/11/13;Total;17.221,85\r\n4.800;2026/11/2;"Café €";17.300\r\n',
  Buffer.from(
    "Anfangssaldo;12.500,00 \x80\nDatum;Buchungstext;Betrag;Saldo\n02.11.2026;Caf\xe9 \x80;4.800,00 \x80;17.300,00 \x80\n13.11.2026;Total;-78,15 \x80;17.221,85 \x80\n;Summe;4.721,85 \x80;\n",
    "latin1",
  ),
  "Date de valeur;Date d'opération;Libellé;Débit euros;Crédit euros;Solde (€)\n03/11/2026;02/11/2026;Café €;;4 800,00;17 300,00\n14/11/2026;13/11/2026;Total;-78,15;;17 221,85\n30/11/2026;30/11/2026;Nouveau solde;;;17 221,85",
  "Fecha\tConcepto\tImporte\tSaldo\tDivisa\n01-11-2026\tSaldo inicial\t12500\t12500\tEUR\n02-11-2026\tCafé €\t4800\t17300\tEUR\n13-11-2026\tTotal\t-78,15\t17221,85\tEUR\n30-11-2026\tTotal\t4721,85\t17221,85\tEUR",
  "Date,Details,Paid out,Paid in,Balance\n,Opening balance,,,€12500\n02-Nov-2026,Café €,-,4800,17300\n13-Nov-2026,Total,78.15,,17221.85\nTotal,,78.15,4800,\nPage 1 of 1",
  "Date,Details,Debit,Credit,Balance EUR\n2026-11-02,Café €,4800,0,17300\n2026-11-13,Total,0,78.15,17221.85\n,,4800,78.15,",
  "Buchungstag;Verwendungszweck;Umsatz in EUR;Soll/Haben\n13.11.26;Total;78,15;S\n02.11.26;Café €;4800,00;H\n30.11.26;Summe;4721,85;H\n01.11.26;Anfangssaldo;12500,00;H",
])("a bank's export %# reads like a plain file", (text) => {
  const exported = ledger(text);
  expect([essence(exported), exported.currency, textsOf(exported)]).toEqual([essence(ledger(CLEAN)), "EUR", []]);
});

test("a workbook's sheets read like plain files, and its limits hold", async () => {
  const folder = scratchFolder();
  const rows = [
    ["November"],
    [],
    HEADER.trim().split(","),
    [46_328, "Café €", 4800, 17_300],
    [46_339, "Total", -78.15, 17_300 - 78.15],
  ];
  writeFileSync(join(folder, "a.xlsx"), workbookOf({ Bank: rows, Notes: [["Hello"]], Empty: [], Cash: rows }));
  const { ledgers, leftOut } = await readFolder(folder, []);
  expect(leftOut).toEqual(["the sheet Notes of a.xlsx"]);
  expect(ledgers.map((read) => [read.name, read.currency, read.entries[0].line, essence(read)])).toEqual(
    ["a.xlsx, Bank", "a.xlsx, Cash"].map((name) => [name, "EUR", 4, essence(ledger(CLEAN))]),
  );
  writeFileSync(
    join(folder, "a.xlsx"),
    workbookOf({ Bank: rows }, (xml) => xml.replace('"D5"', '"XFD1048576"')),
  );
  await expect(readFolder(folder, [])).rejects.toThrow("cells up to the last one");
});

test("a mistyped balance is one finding", () => {
  const rows = [11, 21, 13].map((balance, at) => `2026-11-0${at + 1},${at},1,${balance}\n`);
  expect(textsOf(ledger(HEADER + rows.join("")))).toEqual([expect.stringContaining("should leave 12.00")]);
});

test("what a ledger states of itself is checked", () => {
  const text = `${HEADER},Opening balance,,9\n2026-11-01,a,1,11\n,Total,2,\n,Closing balance,,12`;
  expect(textsOf(ledger(text))).toEqual([
    expect.stringContaining("should leave 10.00, but the ledger says 11.00"),
    "Line 5 closes at 12.00, but the entries end at 11.00.",
    expect.stringContaining("Line 4 has a total of 2.00"),
  ]);
});

test.each([
  ["2026-02-30,a,1,1", 'Line 3: .*"2026-02-30"'],
  ['2026-02-01,a,"1,234",1', 'Line 3: .*"1,234". .*--decimal point'],
  ["2026-02-01,a,1.50,1.234", 'Line 3: .*"1.234". Round it'],
  ["2026-02-01,a,1,50,1", "Line 3: .*found 5"],
  ["2026-02-01;a;1;1", "Line 3: .*found 1"],
  ["2026-02-01,a,,1\n,b,1,1", "Line 3: Expected an amount.*\nLine 4: Expected a date"],
  ["2026-02-01,a,€1,$1", "one currency, found EUR and \\$"],
])("%s stops, and says why", (row, message) => {
  expect(() => ledger(`${HEADER}\n${row}\n`)).toThrow(new RegExp(message));
});

test("one day's entries, newest first, add up", () => {
  const rows = ["C;-3.040,00;879,45", "B;-2.980,55;3.919,45", "A;-3.100,00;6.900,00"].map((row) => `2026-11-27;${row}`);
  const text = `\uFEFFDate;Description;Amount;Balance\n${rows.join("\n")}`;
  for (const bytes of [text, Buffer.from(text, "utf16le")]) {
    expect(accountOf(ledger(bytes))).toMatchObject({
      findings: [],
      totals: { opening: 1000000n, closing: 87945n, unexplained: 0n },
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
        return accountOf({ entries: inTimeOrder(listed) }).findings;
      } catch (error) {
        expect(error.message).toContain("--order");
        return undefined;
      }
    };
    expect(findingsOf(entries.toSorted((a, b) => a.place - b.place)) ?? []).toEqual([]);
    expect(accountOf({ entries: inTimeOrder(entries.toReversed(), "newest-first") }).findings).toEqual([]);
    // Nothing checks the first entry's amount, so the wrong one is kept from either end of the first day.
    const at = entries.findIndex(
      ({ date }, at) => at > 0 && (date > entries[0].date || entries[at + 1]?.date === date),
    );
    if (at < 0) return;
    const wrong = entries.with(at, { ...entries[at], cents: 1000n });
    const { findings } = accountOf({ entries: inTimeOrder(wrong, "oldest-first") });
    expect(findings).toEqual([expect.objectContaining({ entries: [wrong[at]] })]);
    expect(findingsOf(wrong) ?? findings).toEqual(findings);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("days newest first with their entries oldest first, or sorted by amount, add up", () => {
  const [a, b, c, d, e] = ["1,a,1,11", "1,b,2,13", "2,c,-9,4", "2,d,30,34", "2,e,5,39"].map(
    (row) => `2026-11-0${row}\n`,
  );
  for (const rows of [c + d + e + a + b, c + a + b + e + d]) {
    const account = accountOf(ledger(HEADER + rows));
    expect(account).toMatchObject({ findings: [], totals: { opening: 1000n, closing: 3900n } });
    expect(markdownFor([account])).toContain("another order than the file's");
  }
});

test("dates keep a slip from passing for the other order", () => {
  const findings = textsOf(ledger(`${HEADER}2026-11-01,a,50,150\n2026-11-02,b,-20,100`));
  expect(findings).toEqual([expect.stringContaining("should leave 130.00")]);
});

test("an order that nothing shows is asked for, and so are signs that are the other way round", () => {
  const refund = `${HEADER}2026-11-01,a,-5,95\n2026-11-01,b,5,100`;
  expect(() => ledger(refund)).toThrow("--order oldest-first or --order newest-first");
  const openings = ["oldest-first", "newest-first"].map((order) => accountOf(ledger(refund, { order })).totals.opening);
  expect(openings).toEqual([10000n, 9500n]);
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

test("every file is read, refused or named, and all problems come at once", async () => {
  const folder = scratchFolder();
  const save = (name, text = `${HEADER}2026-11-01,a,1,1`) => writeFileSync(join(folder, name), text);
  for (const name of ["bank.CSV", "bank.xlsx", "~$card.xlsx", "notes.txt", "report.md"]) save(name);
  mkdirSync(join(folder, "older"));
  const { ledgers, leftOut } = await readFolder(folder, [join(folder, "report.md")]);
  expect(ledgers.map(({ name }) => name)).toEqual(["bank.CSV"]);
  expect(markdownFor(reconcile(ledgers), [], leftOut)).toContain("not read as ledgers: bank.xlsx, notes.txt, older.");

  for (const name of ["card.xlsx", "huge.csv", "old.xls"]) save(name);
  save("wide.csv", `${HEADER}2026-11-01,a,${"1".repeat(10_000)},1`);
  truncateSync(join(folder, "huge.csv"), 10_000_001);
  await expect(readFolder(folder, [])).rejects.toThrow(
    /old.xls: Expected .xlsx.*card.xlsx: Expected a workbook.*huge.csv: .*10 MB.*wide.csv: Line 2: .*10000/s,
  );
});
