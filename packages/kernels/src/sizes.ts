// Reads the size formulas of fields.ts.
import type { Fields } from "./fields.ts";

/** A formula's value, given those of the operation's names. */
export type Formula = (values: readonly number[]) => number;

export function namesIn(formula: string): string[] {
  return formula.match(/[a-z]\w*/gi) ?? [];
}

/** The names in an operation's sizes, each with the field that brings it in. */
export function sizeNames(fields: Fields): Map<string, string> {
  const origins = new Map<string, string>();
  for (const [key, field] of Object.entries(fields)) {
    const names = field.type === "size" ? [key] : "rows" in field ? namesIn(`${field.rows} ${field.columns}`) : [];
    for (const name of names) origins.set(name, origins.get(name) ?? key);
  }
  return origins;
}

export function compile(formula: string, names: readonly string[]): Formula {
  function term(text: string): Formula {
    const index = names.indexOf(text);
    if (index >= 0) return (values) => values[index];
    const constant = Number(text);
    if (!Number.isInteger(constant)) throw new Error(`Expected a name or a number in "${formula}", found "${text}".`);
    return () => constant;
  }
  const sum = (text: string): Formula =>
    text
      .replace(/^\((.*)\)$/, "$1")
      .split(" + ")
      .map(term)
      .reduce((a, b) => (values) => a(values) + b(values));
  return formula
    .split(" * ")
    .map(sum)
    .reduce((a, b) => (values) => a(values) * b(values));
}

/** The value of the name at `unknown` for which the formula comes to `total`. A formula is linear in each name. */
export function solve(formula: Formula, values: number[], unknown: number, total: number): number {
  values[unknown] = 0;
  const base = formula(values);
  values[unknown] = 1;
  return total === base ? 0 : (total - base) / (formula(values) - base);
}
