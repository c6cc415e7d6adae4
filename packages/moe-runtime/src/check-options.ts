// Options come from programs that no compiler has seen. Each is honoured, or refused by name.
import { quote } from "@k3-engine/expert-store/internal";
import { RequestError } from "./errors.ts";

export type Rule = readonly [expected: string, holds: (value: unknown) => boolean];
/** The compiler asks for a rule for every option. */
export type Rules<Options> = Readonly<Record<keyof Options, Rule>>;

export const isText = (value: unknown): value is string => typeof value === "string";
export const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
export const isListOf = (isItem: (item: unknown) => boolean, value: unknown): value is unknown[] =>
  Array.isArray(value) && value.every(isItem);
export const hasMethod = (value: unknown, name: string): boolean => typeof Object(value)[name] === "function";

export const FLAG: Rule = ["true or false", (value) => typeof value === "boolean"];
export const TEXT: Rule = ["a string", isText];
export const TEXTS: Rule = ["a list of strings", (value) => isListOf(isText, value)];
export const COUNT: Rule = ["a whole number, 0 or more", isCount];
export const CALLBACK: Rule = ["a function", (value) => typeof value === "function"];
export const SIGNAL: Rule = ["an AbortSignal", (value) => hasMethod(value, "throwIfAborted")];
export const DRAFTER: Rule = ["a drafter", (value) => value === null || hasMethod(value, "begin")];

/** Throws a `RequestError`. An option that is undefined counts as absent. */
export function checkOptions<Options extends object>(owner: string, options: Options, rules: Rules<Options>): void {
  if (typeof options !== "object" || options === null) {
    throw new RequestError(`Expected an object as the options of ${owner}, got ${quote(options)}.`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(rules, name)) throw unknownOption(owner, name, Object.keys(rules));
    const [expected, holds] = rules[name as keyof Options];
    if (!holds(value)) throw new RequestError(`Expected \`${name}\` to be ${expected}, got ${quote(value)}.`);
  }
}

function unknownOption(owner: string, name: string, known: readonly string[]): RequestError {
  const meant = known.find((each) => each.toLowerCase() === name.toLowerCase().replace(/[-_]/g, ""));
  const remedy = meant ? `Write \`${meant}\`.` : `Its options are ${known.join(", ")}.`;
  return new RequestError(`${owner} has no option ${quote(name)}. ${remedy}`);
}
