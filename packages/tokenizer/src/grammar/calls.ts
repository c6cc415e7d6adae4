// The calls that a reply may make: declared tools only, with arguments that fit, in the model's own format.
import { preview } from "../json.ts";
import type { Kind } from "../schema/reader.ts";
import { jsonKeyOf, type ToolFormat } from "../tools/formats.ts";
import { all, type Work } from "../work.ts";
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

/** `tools` has the grammar of each one's parameters, by its name. Gives the term of one call, or of any number. */
export function* callsTerm(
  markup: Markup,
  { gap = "", firstIndex = 0, ...layout }: ReplyLayout,
  tools: ReadonlyMap<string, JsonGrammar>,
): Work<(isParallel: boolean) => Term> {
  const format = layout.format as ToolFormat;
  const { start, body, end = "", section, isList } = format;
  const bodies = yield* all(tools, function* ([name, grammar]) {
    const spelled = bytes(written(format, name, /^[^\s<>"]{1,256}$/, "a tool's name"));
    return { name: spelled, arguments: yield* argumentsTerm(markup, format, grammar) };
  });
  const between = markup.fill(gap);
  const opening = seq(between, union(start.map((tag) => markup.fill(tag))));
  const id = newId();
  const from = (index: number, mayRepeat: boolean): Term =>
    lazy(`${id}:${index}:${mayRepeat}`, false, () => {
      const call = union(bodies.map((slots) => markup.fill(body, { ...slots, index: bytes(String(index)) })));
      const more = mayRepeat ? seq(isList ? bytes(", ") : EMPTY, from(index + 1, true)) : NOTHING;
      return seq(isList ? call : seq(opening, call, markup.fill(end)), alt(more, EMPTY));
    });
  return (isParallel) => {
    const first = from(firstIndex, isParallel && (isList || end !== ""));
    const calls = isList ? seq(opening, bytes("["), first, bytes("]"), markup.fill(end)) : first;
    return section ? seq(between, markup.fill(section[0]), calls, between, markup.fill(section[1])) : calls;
  };
}

function* argumentsTerm(markup: Markup, format: ToolFormat, grammar: JsonGrammar): Work<Term> {
  const { reader } = grammar;
  const objects = (yield* reader.kindsOf([reader.root])).filter(({ type }) => type === "object");
  const tagged = (kind: Kind): Work<Term> => taggedArguments(markup, format, grammar, kind);
  const term = format.argument
    ? union(
        yield* all(
          objects.filter(({ values }) => !values),
          tagged,
        ),
      )
    : grammar.value(objects);
  if (term !== NOTHING) return term;
  throw new TypeError(`Expected an object to fit ${reader.placeOf()}, found none. Correct the schema.`);
}

function taggedArguments(markup: Markup, format: ToolFormat, grammar: JsonGrammar, object: Kind): Work<Term> {
  const [, opening, closing, rest] = /^(.*)\{key\}(.*?)(\{.*)$/s.exec(format.argument as string) ?? [];
  const showsType = /\{(type|isString)\}/.test(rest);
  return grammar.members(object, {
    ...{ separator: EMPTY, opening: markup.fill(opening), closing: markup.fill(closing) },
    ...{ encoding: "raw", keyPattern: String.raw`^[\w.-]{1,64}$` },
    spell: (key) => written(format, key, /^[^<>"]*$/, "a parameter's name"),
    *value(key, kinds) {
      const others = showsType
        ? []
        : [...(yield* grammar.reader.argumentTypes(key))].flatMap((type) => LOOKALIKES[type] ?? []);
      const banned = others.map((text) => String.raw`^\s*(${text})\s*$`);
      function* termOf(kind: Kind): Work<Term> {
        return markup.fill(rest, {
          type: bytes(kind.type === "integer" ? "number" : kind.type),
          isString: bytes(String(kind.type === "string")),
          value: kind.type === "string" ? yield* grammar.rawString(kind, banned) : grammar.value([kind]),
        });
      }
      return union(yield* all(kinds, termOf));
    },
  });
}

function written(format: ToolFormat, name: string, plain: RegExp, what: string): string {
  if (format.quote) return format.quote(name);
  if (jsonKeyOf(format)) return JSON.stringify(name).slice(1, -1);
  if (plain.test(name)) return name;
  throw new TypeError(
    `Expected ${what} that this model's tags can hold, found ${preview(name)}. Use letters, digits, _ and -.`,
  );
}
