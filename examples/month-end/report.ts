// What the report says, as blocks of plain text. markdown.ts and pdf.ts lay them out.
import { money } from "./amounts.ts";
import type { Outcome } from "./batch.ts";
import { periodOf } from "./dates.ts";
import { plotOf } from "./plot.ts";
import { shownEntries } from "./question.ts";
import { type Account, TOTALS } from "./reconcile.ts";
import { counted } from "./words.ts";

export interface Item {
  /** In bold, before the text. */
  readonly lead: string;
  readonly text: string;
  readonly items?: readonly Item[];
}

export type Block =
  | {
      readonly kind: "title" | "heading" | "subheading" | "paragraph" | "note" | "warning" | "quote";
      readonly text: string;
    }
  /** The first row is the header, and the last `totals` rows are sums. */
  | { readonly kind: "table"; readonly rows: readonly string[][]; readonly totals: number }
  | { readonly kind: "list"; readonly items: readonly Item[]; readonly isNumbered?: boolean }
  | { readonly kind: "plot"; readonly svg: string };

export interface Facts {
  readonly model: string;
  readonly accounts: readonly Account[];
  readonly outcomes: readonly Outcome[];
  readonly leftOut: readonly string[];
}

const periodOfAll = (accounts: readonly Account[]): string =>
  periodOf([...new Set(accounts.flatMap(({ entries }) => entries.map(({ date }) => date)))]);

export function headlineOf(accounts: readonly Account[]): string {
  const count = accounts.reduce((sum, { findings }) => sum + findings.length, 0);
  const entries = counted(
    accounts.reduce((sum, { entries }) => sum + entries.length, 0),
    "entry",
    "entries",
  );
  return `${periodOfAll(accounts)}: ${count > 0 ? counted(count, "finding") : "no findings"} in ${counted(accounts.length, "ledger")} with ${entries}.`;
}

/** At most `mostFindings` of each ledger are listed. */
export function reportOf({ model, accounts, outcomes, leftOut }: Facts, mostFindings = Infinity): Block[] {
  const listed = accounts.flatMap(({ name, findings }, at) => {
    const advice = outcomes[at].review?.findings ?? {};
    return findings.slice(0, mostFindings).map(({ kind, text }, index): Item => {
      const { likely_cause, next_step } = advice[index + 1] ?? {};
      const items =
        likely_cause && next_step
          ? [
              { lead: "Likely cause:", text: likely_cause },
              { lead: "Next step:", text: next_step },
            ]
          : [];
      return { lead: `${kind}, in ${name}.`, text, items };
    });
  });
  const unlisted = accounts.reduce((sum, { findings }) => sum + findings.length, -listed.length);
  const missing = outcomes.filter(({ review }) => !review).length;
  const blocks: (Block | false)[] = [
    { kind: "title", text: "Month-end review" },
    { kind: "paragraph", text: headlineOf(accounts) },
    missing > 0 && {
      kind: "warning",
      text: `The model's review is missing for ${counted(missing, "ledger")}. The figures are whole.`,
    },
    leftOut.length > 0 && {
      kind: "warning",
      text: `Left out, as they were not read as ledgers: ${leftOut.join(", ")}.`,
    },
    { kind: "heading", text: "Summary" },
    summaryOf(accounts),
    { kind: "heading", text: "Findings" },
    {
      kind: "note",
      text: `Figures and findings are computed exactly. Causes, next steps and reviews are by a model (${model}), and can be wrong.`,
    },
    listed.length > 0
      ? { kind: "list", items: listed, isNumbered: true }
      : { kind: "paragraph", text: "The balances add up, no payment is repeated, and no transfer is missing." },
    unlisted > 0 && { kind: "warning", text: `The Markdown report has ${counted(unlisted, "further finding")}.` },
    { kind: "heading", text: "Ledgers" },
    ...accounts.flatMap((account, at) => sectionOf(account, outcomes[at])),
  ];
  return blocks.filter((block) => block !== false);
}

/** With a total for each currency that several ledgers share. */
function summaryOf(accounts: readonly Account[]): Block {
  const rowOf = (name: string, group: readonly Account[]): string[] => [
    name,
    ...TOTALS.map((total) =>
      money(
        group.reduce((sum, { totals }) => sum + totals[total], 0n),
        group[0].currency,
      ),
    ),
  ];
  const currencies = [...new Set(accounts.map(({ currency }) => currency))];
  const totals = currencies.flatMap((currency) => {
    const group = accounts.filter((account) => account.currency === currency);
    return group.length > 1
      ? [rowOf(currencies.length > 1 ? `Total, ${currency ?? "no currency"}` : "Total", group)]
      : [];
  });
  const header = ["Ledger", "Opening", "In", "Out", "Unexplained", "Closing"];
  return {
    kind: "table",
    rows: [header, ...accounts.map((account) => rowOf(account.name, [account])), ...totals],
    totals: totals.length,
  };
}

function sectionOf(account: Account, { review, flaw = "" }: Outcome): Block[] {
  const { name, entries, findings, currency } = account;
  const directions = new Set(entries.slice(1).map(({ line }, at) => line > entries[at].line));
  const shown = shownEntries(account).length;
  const notes = [
    `The balance at the end of each day${currency ? `, in ${currency}` : ""}.`,
    findings.some((finding) => finding.entries.length > 0) && "Dots mark the days of findings.",
    directions.size > 1 && "The entries add up best in another order than the file's, which is used here.",
    ...account.notes,
    review && shown < entries.length && `The model saw ${shown} entries: those of the first findings, and the largest.`,
  ];
  const counts = `${counted(entries.length, "entry", "entries")} and ${counted(findings.length, "finding")}`;
  return [
    { kind: "subheading", text: name },
    { kind: "paragraph", text: `${periodOfAll([account])}: ${counts}.` },
    { kind: "plot", svg: plotOf(account) },
    { kind: "note", text: notes.filter(Boolean).join(" ") },
    review ? { kind: "quote", text: `The model's review: ${review.summary}` } : { kind: "warning", text: flaw },
  ];
}
