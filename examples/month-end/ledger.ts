// From a file's rows to an account's entries. Whatever could be read in two ways stops the review, with its line.
import { basename } from "node:path";
import { type Entry, inTimeOrder, type Order } from "./order.ts";
import { type Row, readTable } from "./table.ts";
import { centsOf, dateOf } from "./values.ts";

export interface Ledger {
  readonly name: string;
  /** Oldest first, and at least one. */
  readonly entries: readonly Entry[];
}

const COLUMNS = ["date", "description", "amount", "balance"];

export function readLedger(path: string, order?: Order): Ledger {
  try {
    const { header, rows } = readTable(path, COLUMNS);
    if (rows.length === 0) throw new Error("Expected entries below the header, found none. Move the file away.");
    const entries = rows.map((row) => entryOf(row, header));
    return { name: basename(path), entries: inTimeOrder(entries, order) };
  } catch (cause) {
    throw new Error(`${path}: ${(cause as Error).message}`, { cause });
  }
}

function entryOf({ line, cells }: Row, header: readonly string[]): Entry {
  try {
    if (cells.length < header.length || cells.slice(header.length).some(Boolean)) {
      throw new Error(`Expected ${header.length} fields, found ${cells.length}. Quote fields that hold a comma.`);
    }
    const [date, description, amount, balance] = COLUMNS.map((name) => cells[header.indexOf(name)]);
    return { line, date: dateOf(date), description, cents: centsOf(amount), balanceCents: centsOf(balance) };
  } catch (cause) {
    throw new Error(`Line ${line}: ${(cause as Error).message}`, { cause });
  }
}
