// The JSON texts that fit a schema, on one line as Python writes them. A fixed layout leaves no whitespace to run on
// in, and makes keys and punctuation certain.
import type { Keywords } from "../schema/keywords.ts";
import { FORMATS } from "../schema/pattern.ts";
import { type Kind, keysOf, prefixOf, type SchemaReader } from "../schema/reader.ts";
import { anyOf } from "../text.ts";
import { all, each, finish, type Work } from "../work.ts";
import type { Encoding } from "./characters.ts";
import { Numbers } from "./numbers.ts";
import { Strings } from "./strings.ts";
import { alt, bytes, EMPTY, lazy, NOTHING, newId, seq, type Term, union } from "./terms.ts";
import { Words } from "./words.ts";

const STEPS = { value: 2, kind: 10, number: 200 };
const [QUOTE, COMMA] = ['"', ", "].map(bytes);
const STRING: Keywords = { type: "string" };

/** How the members of an object are written. */
export interface MemberStyle {
  readonly separator: Term;
  /** What stands before a key, and after it. */
  readonly opening: Term;
  readonly closing: Term;
  spell(key: string): string;
  /** The rest of a member. `key` is undefined for one that the schema does not declare. */
  value(key: string | undefined, kinds: readonly Kind[]): Work<Term>;
  /** For undeclared keys. */
  readonly encoding: Encoding;
  readonly keyPattern?: string;
}

export class JsonGrammar {
  readonly #terms = new Map<Kind, Term>();
  readonly #members = new Map<Kind, Term>();

  private constructor(
    readonly reader: SchemaReader,
    private readonly banned: readonly string[],
    /** Shared by the schemas of a request. */
    private readonly strings: Map<string, Strings>,
  ) {}

  /** No string holds one of the `banned` patterns, which a reader would take for the end of the JSON. */
  static *of(reader: SchemaReader, banned: readonly string[], strings: Map<string, Strings>): Work<JsonGrammar> {
    const grammar = new JsonGrammar(reader, banned, strings);
    yield* grammar.#build();
    return grammar;
  }

  *#build(): Work<void> {
    const { reader } = this;
    const needs = new Map<Kind, (readonly Kind[])[]>();
    // A set's iterator goes on to the entries that are added on the way.
    const reached = new Set(yield* reader.kindsOf([reader.root]));
    for (const kind of reached) {
      reader.spend(STEPS.kind, kind.schemas[0]);
      const { parts, needed } = yield* this.#partsOf(kind);
      yield* each(new Set(parts), (kinds) => kinds.map((inner) => reached.add(inner)));
      needs.set(kind, needed);
      yield;
    }
    // A kind has a term once the values that it must hold have one. One that never does would be a dead end.
    const hasTerm = (kind: Kind): boolean => (this.#terms.get(kind) ?? NOTHING) !== NOTHING;
    const waiting = new Map([...needs].reverse());
    for (let count = Infinity; waiting.size < count; ) {
      count = waiting.size;
      for (const [kind, needed] of waiting) {
        yield;
        reader.spend(1 + needed.length, kind.schemas[0]);
        if (!needed.every((kinds) => kinds.some(hasTerm))) continue;
        this.#terms.set(kind, yield* this.#termOf(kind));
        waiting.delete(kind);
      }
    }
    // Members come last, since an optional one can refer to its own object.
    const style: MemberStyle = {
      ...{ separator: COMMA, opening: QUOTE, closing: bytes('": '), spell: unquoted, encoding: "json" },
      value: (_, kinds) => this.#valueOf(kinds),
    };
    const objects = [...reached].filter((kind) => kind.type === "object" && !kind.values && hasTerm(kind));
    for (const kind of objects) this.#members.set(kind, yield* this.members(kind, style));
  }

  value(kinds: readonly Kind[]): Term {
    return union(kinds.map((kind) => this.#terms.get(kind) ?? NOTHING));
  }

  *#valueOf(kinds: readonly Kind[]): Work<Term> {
    yield;
    return this.value(kinds);
  }

  /** The strings of a kind without quotes or escapes, and without any that match a pattern of `banned`. */
  *rawString({ schemas, values }: Kind, banned: readonly string[]): Work<Term> {
    const strings = yield* this.#stringsOf(schemas, [], banned);
    return values ? yield* choiceOf(values as string[], strings, String) : strings.term("raw");
  }

  /** Required members come in the schema's order, and each optional one anywhere among them. */
  *members(kind: Kind, style: MemberStyle): Work<Term> {
    const { reader } = this;
    const { declared, required, isOpen } = keysOf(kind);
    const others = yield* all(isOpen ? yield* this.#namesOf(kind) : [], ({ schemas, values }) => {
      const patterns = [style.keyPattern ?? [], values ? `^(?:${anyOf(values as string[])})$` : []].flat();
      const banned = declared.map((key) => `^${anyOf([key])}$`);
      return this.#stringsOf(schemas, patterns, banned);
    });
    const values = new Map<string | undefined, Term>();
    for (const key of [...(yield* this.#allowedKeys(kind, declared)), ...(isOpen ? [undefined] : [])]) {
      const value = yield* style.value(key, yield* reader.memberOf(kind, key));
      if (value !== NOTHING) values.set(key, value);
    }
    if (!required.every((key) => values.has(key))) return NOTHING;
    const otherKeys = union(others.map((strings) => strings.term(style.encoding)));
    const other = seq(otherKeys, style.closing, values.get(undefined) ?? NOTHING);

    const usable = declared.filter((key) => values.has(key));
    const words = yield* Words.of(yield* each(usable, style.spell));
    const keys = words.order.map((at) => usable[at]);
    const id = newId();
    const mark = (flags: string, at: number, flag: string): string => flags.slice(0, at) + flag + flags.slice(at + 1);
    // `left` has a "1" for each optional key that is yet to come.
    const rest = (done: number, left: string, isFirst = false): Term =>
      lazy(`${id}:${done}:${isFirst}:${left}`, done === required.length, () => {
        const due = keys.indexOf(required[done]);
        const after = (at: number): Term =>
          seq(values.get(keys[at]) as Term, rest(at === due ? done + 1 : done, mark(left, at, "0")));
        const named = words.term({ free: due < 0 ? left : mark(left, due, "1"), closing: style.closing, after });
        return seq(isFirst ? EMPTY : style.separator, style.opening, alt(named, seq(other, rest(done, left))));
      });
    const needed = new Set(required);
    return rest(0, keys.map((key) => (needed.has(key) ? "0" : "1")).join(""), true);
  }

  #namesOf({ schemas }: Kind): Work<readonly Kind[]> {
    return this.reader.kindsOf([STRING, ...schemas.map(({ propertyNames }) => propertyNames ?? true)]);
  }

  *#allowedKeys(kind: Kind, keys: readonly string[]): Work<readonly string[]> {
    if (kind.schemas.every(({ propertyNames }) => propertyNames === undefined)) return keys;
    const allowed = new Set<string>();
    for (const { schemas, values = keys } of yield* this.#namesOf(kind)) {
      const strings = yield* this.#stringsOf(schemas);
      yield* each(values as string[], (key) => strings.has(key) && allowed.add(key));
    }
    return keys.filter((key) => allowed.has(key));
  }

  /** The values that a kind may hold, and those that it must. */
  *#partsOf(kind: Kind): Work<Record<"parts" | "needed", (readonly Kind[])[]>> {
    const { reader } = this;
    if (kind.type === "array") {
      const parts = yield* all(Array(kind.values ? 0 : prefixLength(kind) + 1).keys(), (at) => reader.itemOf(kind, at));
      return { parts, needed: parts.slice(0, most(kind, "minItems")) };
    }
    if (kind.type !== "object" || kind.values) return { parts: [], needed: [] };
    const { declared, required, isOpen } = keysOf(kind);
    reader.spend(declared.length * kind.schemas.length, kind.schemas[0]);
    const parts = yield* all([...declared, ...(isOpen ? [undefined] : [])], (key) => reader.memberOf(kind, key));
    return { parts, needed: yield* all(required, (key) => reader.memberOf(kind, key)) };
  }

  *#termOf(kind: Kind): Work<Term> {
    const { type, schemas, values } = kind;
    if (values) {
      this.reader.spend(STEPS.value * values.length, schemas[0]);
      if (type !== "string") return yield* choiceOf(values, this.#limitsOf(kind), jsonOf);
      return seq(QUOTE, yield* choiceOf(values as string[], yield* this.#stringsOf(schemas), unquoted), QUOTE);
    }
    switch (type) {
      case "null":
        return bytes("null");
      case "boolean":
        return alt(bytes("true"), bytes("false"));
      case "string":
        return seq(QUOTE, (yield* this.#stringsOf(schemas)).term("json"), QUOTE);
      case "array":
        return this.#array(kind);
      case "object":
        return yield* this.#object(kind);
      default:
        if (schemas.some(limitsNumbers)) this.reader.spend(STEPS.number, schemas[0]);
        return new Numbers(kind).term();
    }
  }

  /** What the other keywords ask of an `enum`'s values that are no strings. */
  #limitsOf(kind: Kind): { has(value: unknown): boolean } {
    if (kind.type === "number" || kind.type === "integer") return new Numbers(kind);
    for (const schema of kind.type === "array" || kind.type === "object" ? kind.schemas : []) {
      const name = Object.keys(schema).find((key) =>
        /^(items|properties|required|propertyNames)$|Items$|Prop/.test(key),
      );
      if (name) this.reader.refuse(schema, name, "it stands beside `enum` or `const`. Remove it");
    }
    return { has: () => true };
  }

  #array(kind: Kind): Term {
    const [min, max] = [most(kind, "minItems"), least(kind, "maxItems")];
    const counted = max === Infinity ? Math.max(1, min, prefixLength(kind)) : max;
    const id = newId();
    const rest = (count: number): Term =>
      lazy(`${id}:${count}`, count >= min, () => {
        const item = count < max ? this.value(finish(this.reader.itemOf(kind, count))) : NOTHING;
        return seq(count > 0 ? COMMA : EMPTY, item, rest(Math.min(count + 1, counted)));
      });
    return min > max ? NOTHING : seq(bytes("["), rest(0), bytes("]"));
  }

  *#object(kind: Kind): Work<Term> {
    const { required } = keysOf(kind);
    if ((yield* this.#allowedKeys(kind, required)).length < required.length) return NOTHING;
    return lazy(`${newId()}`, false, () => seq(bytes("{"), this.#members.get(kind) as Term, bytes("}")));
  }

  *#stringsOf(
    schemas: readonly Keywords[],
    more: readonly string[] = [],
    banned: readonly string[] = [],
  ): Work<Strings> {
    const formats = schemas.flatMap(({ format = "" }) => FORMATS.get(format) ?? []);
    const own = schemas.flatMap(({ pattern }) => pattern ?? []);
    const rule = {
      patterns: [...formats.map(({ pattern }) => `^(?:${pattern})$`), ...own, ...more],
      banned: [...this.banned, ...banned],
      minLength: most({ schemas }, "minLength"),
      maxLength: least({ schemas: [...schemas, ...formats] }, "maxLength"),
    };
    const key = JSON.stringify(rule);
    const holder = schemas.find(({ pattern }) => pattern !== undefined) ?? schemas[0];
    try {
      const strings = this.strings.get(key) ?? (yield* Strings.of(rule, (steps) => this.reader.spend(steps, holder)));
      this.strings.set(key, strings);
      return strings;
    } catch (error) {
      if (!(error instanceof SyntaxError) || own.length === 0) throw error;
      this.reader.refuse(holder, "pattern", `${error.message.slice(-200)}. Simplify it`);
      const rest = schemas.map(({ pattern, ...others }) => others);
      return yield* this.#stringsOf(rest, more, banned);
    }
  }
}

function* choiceOf<T>(
  values: readonly T[],
  limits: { has(value: T): boolean },
  spell: (value: T) => string,
): Work<Term> {
  const texts = yield* each(values, (value) => (limits.has(value) ? spell(value) : undefined));
  return (yield* Words.of(texts.filter((text) => text !== undefined))).term();
}

const unquoted = (text: string): string => JSON.stringify(text).slice(1, -1);
const limitsNumbers = (schema: Keywords): boolean => Object.keys(schema).some((name) => /imum$|Of$/.test(name));
const prefixLength = ({ schemas }: Kind): number => Math.max(0, ...schemas.map((schema) => prefixOf(schema).length));
const most = ({ schemas }: Pick<Kind, "schemas">, name: "minItems" | "minLength"): number =>
  Math.max(0, ...schemas.map((schema) => schema[name] ?? 0));
const least = ({ schemas }: Pick<Kind, "schemas">, name: "maxItems" | "maxLength"): number =>
  Math.min(...schemas.map((schema) => schema[name] ?? Infinity));

export function jsonOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(", ")}]`;
  const members = Object.entries(value).map(([key, inner]) => `${JSON.stringify(key)}: ${jsonOf(inner)}`);
  return `{${members.join(", ")}}`;
}
