// The arithmetic, in whole cents. None of it is left to the model.
import type { Ledger } from "./ledger.ts";
import { money } from "./values.ts";

export interface Account extends Ledger {
  readonly totals: Record<"opening" | "in" | "out" | "closing" | "unexplained", string>;
  readonly findings: readonly string[];
}

export function reconcile(ledger: Ledger): Account {
  const [first] = ledger.entries;
  const opening = first.balanceCents - first.cents;
  const findings: string[] = [];
  const lineOf = new Map<string, number>();
  let [balance, moneyIn, moneyOut] = [opening, 0n, 0n];
  for (const { line, date, description, cents, balanceCents } of ledger.entries) {
    if (cents > 0n) moneyIn += cents;
    else moneyOut += cents;
    const entry = `Line ${line} (${description}, ${money(cents)})`;
    if (balance + cents !== balanceCents) {
      findings.push(`${entry} should leave ${money(balance + cents)}, but the ledger says ${money(balanceCents)}.`);
    }
    // Going on from the stated balance makes one slip one finding.
    balance = balanceCents;
    const key = `${date} ${cents} ${description}`;
    if (lineOf.has(key)) findings.push(`${entry} repeats line ${lineOf.get(key)}.`);
    else lineOf.set(key, line);
  }
  const totals = {
    opening: money(opening),
    in: money(moneyIn),
    out: money(moneyOut),
    closing: money(balance),
    unexplained: money(balance - opening - moneyIn - moneyOut),
  };
  return { ...ledger, totals, findings };
}
