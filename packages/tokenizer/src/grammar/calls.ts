// The calls that a reply may make: declared tools only, with arguments that fit, in the model's own format.
import { preview } from "../json.ts";
import type { Kind } from "../schema/reader.ts";
import { jsonKeyOf, type ToolFormat } from "../tools/formats.ts";
import type { JsonGrammar } from "./json.ts";
import type { ReplyLayout } from "./layout.ts";
import type { Markup } from "./markup.ts";
import { alt, bytes, EMPTY, lazy, NOTHING, newId, seq, type Term, union } from "./terms.ts";

/** The texts that a parser reads as another type, where the schema allows that type and no quotes tell them apart. */
const LOOKALIKES: Record<string, string> = {
  null: "null|None",
  boolean: "true|false|True|False",
  number: String.raw`-?(\d+(\.\d+)?([eE][+-]?\d+)?|Infinity)|NaN`,
  array: String.raw`\[[^]*\]`,
  object: String.raw`\{[^]*\}`,
};

/** `tools` has the grammar of each one's parameters, by its name. */
export function callsTerm(
  markup: Markup,
  { gap = "", firstIndex = 0, ...layout }: ReplyLayout,
  tools: ReadonlyMap<string, JsonGrammar>,
  isParallel: boolean,
): Term {
  const format = layout.format as ToolFormat;
  const { start, body, end = "", section, isList } = format;
  const bodies = Array.from(tools, ([name, grammar]) => ({
    name: bytes(written(format, name, /^[^\s<>"]{1,256}$/, "a tool's name")),
    arguments: argumentsTerm(markup, format, grammar),
  }));
  const between = markup.fill(gap);
  const opening = seq(between, union(start.map((tag) => markup.fill(tag))));
  const mayRepeat = isParallel && (isList || end !== "");
  const id = newId();
  const from = (index: number): Term =>
    lazy(`${id}:${index}`, false, () => {
      const call = union(bodies.map((slots) => markup.fill(body, { ...slots, index: bytes(String(index)) })));
      const more = mayRepeat ? seq(isList ? bytes(", ") : EMPTY, from(index + 1)) : NOTHING;
      return seq(isList ? call : seq(opening, call, markup.fill(end)), alt(more, EMPTY));
    });
  const calls = isList ? seq(opening, bytes("["), from(firstIndex), bytes("]"), markup.fill(end)) : from(firstIndex);
  return section ? seq(between, markup.fill(section[0]), calls, between, markup.fill(section[1])) : calls;
}

function argumentsTerm(markup: Markup, format: ToolFormat, grammar: JsonGrammar): Term {
  const { reader } = grammar;
  const objects = reader.kindsOf([reader.root]).filter(({ type }) => type === "object");
  const { argument } = format;
  const term = argument
    ? union(objects.map((kind) => (kind.values ? NOTHING : taggedArguments(markup, format, grammar, kind))))
    : grammar.value(objects);
  if (term !== NOTHING) return term;
  throw new TypeError(`Expected an object to fit ${reader.placeOf()}, found none. Correct the schema.`);
}

function taggedArguments(markup: Markup, format: ToolFormat, grammar: JsonGrammar, object: Kind): Term {
  const pattern = format.argument as string;
  const showsType = /\{(type|isString)\}/.test(pattern);
  const members = grammar.members(object, {
    separator: EMPTY,
    keyPattern: String.raw`^[\w.-]{1,64}$`,
    member(name, kinds, keys) {
      const key = name === undefined ? keys("raw") : bytes(written(format, name, /^[^<>"]*$/, "a parameter's name"));
      const others = showsType ? [] : [...grammar.reader.argumentTypes(name)].flatMap((type) => LOOKALIKES[type] ?? []);
      const banned = others.map((text) => String.raw`^\s*(${text})\s*$`);
      const termOf = (kind: Kind): Term =>
        markup.fill(pattern, {
          key,
          type: bytes(kind.type === "integer" ? "number" : kind.type),
          isString: bytes(String(kind.type === "string")),
          value: kind.type === "string" ? grammar.rawString(kind, banned) : grammar.value([kind]),
        });
      return union(kinds.map(termOf));
    },
  });
  return members();
}

function written(format: ToolFormat, name: string, plain: RegExp, what: string): string {
  if (format.quote) return format.quote(name);
  if (jsonKeyOf(format)) return JSON.stringify(name).slice(1, -1);
  if (plain.test(name)) return name;
  throw new TypeError(
    `Expected ${what} that this model's tags can hold, found ${preview(name)}. Use letters, digits, _ and -.`,
  );
}
