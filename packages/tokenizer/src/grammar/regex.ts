// A regular expression, as the term of the texts in which it finds a match. The symbols are code points.
import { type AST, RegExpParser, visitRegExpAST } from "@eslint-community/regexpp";
import { unicodePattern } from "../schema/pattern.ts";
import type { Work } from "../work.ts";
import { ANYTHING, alt, and, EMPTY, NOTHING, not, oneOf, type Range, repeat, seq, type Term, union } from "./terms.ts";

export const LAST_CODE_POINT = 0x10ffff;
const MAX_PATTERN_LENGTH = 2000;
/** What it takes to list a class's characters in the first plane, and in all. */
const CLASS_STEPS = { basic: 500, all: 30_000 };

/** Where a part of a pattern stands: at the text's start, certainly after it, at either, or inside a repetition. */
type Place = "start" | "later" | "either" | "repeated";

/** Throws a `SyntaxError` for a pattern that is wrong, or not regular. */
export function* regexTerm(pattern: string, spend: (steps: number) => void): Work<Term> {
  if (pattern.length > MAX_PATTERN_LENGTH) throw new SyntaxError(`it has over ${MAX_PATTERN_LENGTH} characters`);
  const source = unicodePattern(pattern);
  const tree = new RegExpParser({ ecmaVersion: 2022 }).parsePattern(source, 0, source.length, { unicode: true });
  const nodes: (AST.Character | AST.CharacterClass | AST.CharacterSet)[] = [];
  const add = (node: (typeof nodes)[number]): unknown =>
    node.parent.type.startsWith("CharacterClass") || nodes.push(node);
  visitRegExpAST(tree, { onCharacterEnter: add, onCharacterClassEnter: add, onCharacterSetEnter: add });
  const classes = new Map<string, Term>();
  for (const node of nodes) {
    if (classes.has(node.raw)) continue;
    classes.set(
      node.raw,
      oneOf(node.type === "Character" ? [[node.value, node.value]] : yield* rangesOf(node.raw, spend)),
    );
  }

  function choice(options: readonly AST.Alternative[], rest: Term, place: Place): Term {
    const termOf = ({ elements }: AST.Alternative): Term => {
      const firstText = elements.findIndex(({ type }) => type !== "Assertion");
      const after = place === "repeated" ? place : "either";
      const placeAt = (at: number): Place => (firstText < 0 || at <= firstText ? place : after);
      return elements.reduceRight((tail, node, at) => element(node, tail, placeAt(at)), rest);
    };
    return union(options.map(termOf));
  }

  /** `node` and then `rest`, which an assertion has to see. */
  function element(node: AST.Element, rest: Term, place: Place): Term {
    switch (node.type) {
      case "Character":
      case "CharacterClass":
      case "CharacterSet":
        return seq(classes.get(node.raw) as Term, rest);
      case "Group":
      case "CapturingGroup":
        return choice(node.alternatives, rest, place);
      case "Quantifier":
        if (node.max === 1) return alt(element(node.element, rest, place), node.min === 0 ? rest : NOTHING);
        return seq(repeat(element(node.element, EMPTY, "repeated"), node.min, node.max), rest);
      case "Assertion":
        if (place === "repeated") break;
        if (node.kind === "start" && place !== "either") return place === "start" ? rest : NOTHING;
        if (node.kind === "end") return rest.isFinal ? EMPTY : NOTHING;
        if (node.kind === "lookahead") {
          const ahead = choice(node.alternatives, ANYTHING, place);
          return and([rest, node.negate ? not(ahead) : ahead]);
        }
    }
    throw new SyntaxError(`${node.raw.slice(0, 40)} is not supported${place === "repeated" ? " in a repetition" : ""}`);
  }

  const skipped = repeat(oneOf([[0, LAST_CODE_POINT]]), 1, Infinity);
  return alt(choice(tree.alternatives, ANYTHING, "start"), seq(skipped, choice(tree.alternatives, ANYTHING, "later")));
}

const planes: string[] = [];

/** Asks JavaScript which characters a class holds. One that names no property and none beyond U+FFFF has all or none. */
function* rangesOf(source: string, spend: (steps: number) => void): Work<Range[]> {
  const isBasic = !/\\p|\\u[{d]|[\u{10000}-\u{10ffff}]/iu.test(source);
  spend(isBasic ? CLASS_STEPS.basic : CLASS_STEPS.all);
  const runs = new RegExp(`${source}+`, "gu");
  const ranges: Range[] = [];
  for (let plane = 0; plane <= (isBasic ? 0 : 16); plane++) {
    yield;
    planes[plane] ??= charactersOf(plane);
    for (const [run] of planes[plane].matchAll(runs)) {
      ranges.push([run.codePointAt(0) as number, run.codePointAt(run.length - (plane > 0 ? 2 : 1)) as number]);
    }
  }
  return isBasic && runs.test("\u{10000}") ? [...ranges, [0x10000, LAST_CODE_POINT]] : ranges;
}

function charactersOf(plane: number): string {
  const blocks = Array.from({ length: 32 }, (_, block) => (plane << 16) + (block << 11));
  const textOf = (start: number): string =>
    String.fromCodePoint(...Array.from({ length: 2048 }, (_, at) => start + at));
  return blocks.map((start) => (start === 0xd800 ? "" : textOf(start))).join("");
}
