// A template's syntax tree, from the parser of @huggingface/jinja. That library's interpreter is not used, since it
// has JavaScript's numbers, equality and string methods.
import { parse, tokenize } from "@huggingface/jinja";

type Name = { type: "Identifier"; value: string };
type Named = { type: "KeywordArgumentExpression"; key: Name; value: Expression };
export type Parameter = Name | Named;
export type Argument =
  | Expression
  | Named
  | { type: "SpreadExpression"; argument: Expression }
  | { type: "KeywordSpreadExpression"; argument: Expression };
export type Call = { type: "CallExpression"; callee: Expression; args: Argument[] };
export type Filter = Name | (Call & { callee: Name });
type Slice = { type: "SliceExpression"; start?: Expression; stop?: Expression; step?: Expression };

export type Expression =
  | Name
  | Call
  | { type: "StringLiteral"; value: string }
  | { type: "IntegerLiteral" | "FloatLiteral"; value: number }
  | { type: "ArrayLiteral" | "TupleLiteral"; value: Expression[] }
  | { type: "ObjectLiteral"; value: Map<Expression, Expression> }
  | { type: "MemberExpression"; object: Expression; property: Expression | Slice; computed: boolean }
  | { type: "BinaryExpression"; operator: { value: string }; left: Expression; right: Expression }
  | { type: "UnaryExpression"; operator: { value: string }; argument: Expression }
  | { type: "FilterExpression"; operand: Expression; filter: Filter }
  | { type: "SelectExpression"; lhs: Expression; test: Expression }
  | { type: "Ternary"; condition: Expression; trueExpr: Expression; falseExpr: Expression };

export type For = {
  type: "For";
  loopvar: Expression;
  iterable: Expression;
  body: Statement[];
  defaultBlock: Statement[];
};
export type Statement =
  | Expression
  | For
  | { type: "If"; test: Expression; body: Statement[]; alternate: Statement[] }
  | { type: "Set"; assignee: Expression; value: Expression | null; body: Statement[] }
  | { type: "Macro"; name: Name; args: Parameter[]; body: Statement[] }
  | { type: "CallStatement"; call: Call; callerArgs: Parameter[] | null; body: Statement[] }
  | { type: "FilterStatement"; filter: Filter; body: Statement[] }
  | { type: "Break" | "Continue" }
  | { type: "Comment" };

interface Token {
  type: string;
  value: string;
}

/** With transformers' settings. Python's Jinja reads every line end as LF. */
export function parseTemplate(text: string): Statement[] {
  const tokens: Token[] = tokenize(text.replace(/\r\n?/g, "\n"), { lstrip_blocks: true, trim_blocks: true });
  return parse(testsAsFilters(tokens) as Parameters<typeof parse>[0]).body as Statement[];
}

/** The parser knows no test with an argument. So `x is not sameas y` becomes a filter, named `is not sameas`. */
function testsAsFilters(tokens: readonly Token[]): Token[] {
  const isWord = (at: number, pattern: RegExp): boolean =>
    tokens[at]?.type === "Identifier" && pattern.test(tokens[at].value);
  const changed: Token[] = [];
  for (let at = 0; at < tokens.length; at++) {
    if (!isWord(at, /^is$/) || tokens[at - 1].type === "Dot") {
      changed.push(tokens[at]);
      continue;
    }
    const prefix = isWord(++at, /^not$/) ? `is ${tokens[at++].value}` : "is";
    changed.push({ type: "Pipe", value: "|" }, { type: "Identifier", value: `${prefix} ${tokens[at].value}` });
    if (isWord(at + 1, /^(?!(and|or|else|if|is|in|not)$)/) || tokens[at + 1].type.endsWith("Literal")) {
      changed.push({ type: "OpenParen", value: "(" }, tokens[++at], { type: "CloseParen", value: ")" });
    }
  }
  return changed;
}
