import { expect, test } from "vitest";
import { decodeParts } from "../../packages/media/src/index.ts";
import { outcomeOf } from "./batch.ts";
import { blocksFor, HEADER, ledger, markdownFor } from "./ledgers.test-support.ts";
import { pdfOf } from "./pdf.ts";
import { questionOf } from "./question.ts";
import { reconcile } from "./reconcile.ts";

/** Each entry is a day of November, a description and a whole amount. */
function accountsOf(files, currencies = []) {
  const ledgers = Object.entries(files).map(([name, entries], at) => {
    let balance = 9000;
    const rows = entries.map(([day, text, amount]) => {
      balance += amount;
      return `2026-11-${day},"${text}",${amount},${balance}\n`;
    });
    return ledger(HEADER + rows.join(""), { order: "oldest-first", currency: currencies[at] ?? "EUR" }, name);
  });
  return reconcile(ledgers);
}
const kindsOf = (...given) => accountsOf(...given).flatMap(({ findings }) => findings.map(({ kind }) => kind));

test("a payment on nearby days is a repeat, and a weekly one or another invoice is none", () => {
  const [{ findings }] = accountsOf({
    "a.csv": [
      [1, "Cleaning", -50],
      [2, "Hosting, November", -9],
      [3, "Invoice 1", -7],
      [4, "Invoice 2", -7],
      [5, "HOSTING November reminder", -9],
      [8, "Cleaning", -50],
      [9, "Hosting November", -9],
    ],
  });
  expect(findings.map(({ text }) => text)).toEqual([
    "“Hosting, November” (2 Nov, -€9.00, line 3) comes again on line 6 (5 Nov) and line 8 (9 Nov).",
  ]);
});

const [OTHER, SHORT, LOST] = [[[1, "Stamps", -1]], "Transfer arrived with another amount", "Transfer did not arrive"];

test.each([
  [[[3, "Transfer to petty cash", -200]], [[5, "Deposit", 200]], []],
  [[[3, "Transfer to petty cash", -200]], [[3, "Transfer from the bank", 20]], [SHORT]],
  [[[3, "To petty cash", -200]], [[3, "Deposit", 198]], [SHORT]],
  [[[3, "Transfer to petty cash", -200]], [[20, "Sale", 200]], [LOST]],
  [[[3, "Umbuchung", -200]], OTHER, [LOST]],
  [OTHER, [[3, "Transfer from bank", 200]], ["Transfer without a source"]],
  [[[3, "Transfer 77", -200]], [[4, "Transfer", 190]], [SHORT]],
  [
    [[3, "Bank transfer to Acme", -200]],
    [
      [3, "Transfer from a customer", 35],
      [4, "Fee to the bank", -2],
    ],
    [],
  ],
  [
    [
      [3, "Transfer to petty cash", -200],
      [12, "Transfer to petty cash", -200],
    ],
    [[13, "Transfer from bank", 200]],
    [LOST],
  ],
])("transfer %#", (bank, cash, kinds) => {
  expect(kindsOf({ "Bank 2026-11.csv": bank, "petty-cash Nov.csv": cash })).toEqual(kinds);
});

test("other currencies are neither compared nor added", () => {
  const files = {
    "bank.csv": [[3, "Transfer to savings", -200]],
    "savings.csv": [[3, "Transfer", 171]],
    "c.csv": OTHER,
  };
  expect(kindsOf(files, ["EUR", "GBP"])).toEqual([]);
  expect(markdownFor(accountsOf(files, ["EUR", "GBP"])).match(/Total.*?\| .*? /g)).toEqual([
    "Total, EUR** | **€18,000.00** ",
  ]);
});

test("the prompt does not grow with the ledger", () => {
  const entries = Array.from({ length: 5000 }, (_, at) => [
    1 + Math.floor(at / 200),
    `Order ${at >> 1} ${"x".repeat(300)}`,
    -(at >> 1),
  ]);
  const [account] = accountsOf({ "a.csv": entries });
  expect(account.findings).toHaveLength(2499);
  expect(JSON.stringify(questionOf(account)).length).toBeLessThan(15_000);
});

test("text stays text, and a review that is not whole says so", async () => {
  const [account] = reconcile([
    ledger(`${HEADER}2026-11-01,a,1,1\n2026-11-02,"<b>\n# [x](y) Żółć",1000,5`, { currency: "EUR" }),
  ]);
  const advice = { likely_cause: "![a](http://b)", next_step: "a\n---\n\x1b<img>" };
  const content = JSON.stringify({ summary: "$& *x*", findings: { 1: advice } });
  const choices = ["stop", "length"].map((finish_reason) => ({
    response: { body: { choices: [{ finish_reason, message: { content } }] } },
  }));
  const outcomes = [...choices, { error: { message: "Too long." } }, undefined].map(outcomeOf);
  const accounts = [{ ...account, name: "a|b" }, account, account, account];
  const report = markdownFor(accounts, outcomes);
  expect(report).toContain("| a\\|b | €0.00 | €1,001.00 | €0.00 | -€996.00 | €5.00 |");
  expect(report).toContain("“\\<b\\> \\# \\[x\\](y) Żółć”");
  expect(report).toContain("cause:** !\\[a\\](http\\://b)\n   - **Next step:** a --- \\<img\\>\n2. ");
  expect(report).toContain("review: \\$\\& \\*x\\*\n");
  expect(report.match(/^\*\*[^.:]+/gm)).toEqual([
    "**The model's review is missing for 3 ledgers",
    "**The review was cut short",
    "**The review failed",
    "**No review yet",
  ]);
  const [{ text }] = await decodeParts(await pdfOf(blocksFor(accounts, outcomes), "Title"));
  expect(text).toMatch(/1 to 2 November 2026.*Summary.*a\|b €0.00 €1,001.00.*Findings.*<b> # \[x\]\(y\) Żółć/s);
});

test.each(["xlsx", "xlsm"])("a transfer names a sheet of an .%s workbook", (ending) => {
  const sheets = { [`books.${ending}, Bank`]: [[3, "To savings", -200]], [`books.${ending}, Savings`]: OTHER };
  expect(kindsOf(sheets)).toEqual([LOST]);
});
