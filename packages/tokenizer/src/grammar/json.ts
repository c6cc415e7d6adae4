// The JSON texts that fit a schema, on one line as Python writes them. A fixed layout leaves no whitespace to run on
// in, and makes keys and punctuation certain.
import type { Keywords } from "../schema/keywords.ts";
import { FORMATS } from "../schema/pattern.ts";
import { type Kind, keysOf, prefixOf, type SchemaReader } from "../schema/reader.ts";
import { anyOf } from "../text.ts";
import { Numbers } from "./numbers.ts";
import { Strings } from "./strings.ts";
import { alt, bytes, EMPTY, lazy, NOTHING, newId, seq, type Term, union } from "./terms.ts";

const STEPS = { value: 2, kind: 10, number: 200 };
const [QUOTE, COMMA, COLON] = ['"', ", ", ": "].map(bytes);

/** How the members of an object are written. */
export interface MemberStyle {
  /** `key` is undefined for one that the schema does not declare. Then `keys` has those that it may be. */
  member(key: string | undefined, kinds: readonly Kind[], keys: (encoding: "raw" | "json") => Term): Term;
  readonly separator: Term;
  /** For undeclared keys. */
  readonly keyPattern?: string;
}

export class JsonGrammar {
  readonly #terms = new Map<Kind, Term>();

  /** No string holds one of the `banned` patterns, which a reader would take for the end of the JSON. */
  constructor(
    readonly reader: SchemaReader,
    private readonly banned: readonly string[],
    /** Shared by the schemas of a request. */
    private readonly strings: Map<string, Strings>,
  ) {
    // A set's iterator goes on to the entries that are added on the way.
    const reached = new Set(reader.kindsOf([reader.root]));
    for (const kind of reached) {
      reader.spend(STEPS.kind, kind.schemas[0]);
      for (const inner of this.#partsOf(kind).flat()) reached.add(inner);
    }
    // A kind has a term once the values that it must hold have one. One that never does would be a dead end.
    let waiting = [...reached].reverse();
    for (let count = Infinity; waiting.length < count; ) {
      count = waiting.length;
      waiting = waiting.filter((kind) => {
        reader.spend(1, kind.schemas[0]);
        const isReady = this.#neededBy(kind).every((kinds) => this.value(kinds) !== NOTHING);
        if (isReady) this.#terms.set(kind, this.#termOf(kind));
        return !isReady;
      });
    }
  }

  value(kinds: readonly Kind[]): Term {
    return union([NOTHING, ...kinds.map((kind) => this.#terms.get(kind) ?? NOTHING)]);
  }

  /** The strings of a kind without quotes or escapes, and without any that match a pattern of `banned`. */
  rawString(kind: Kind, banned: readonly string[]): Term {
    const strings = this.#stringsOf(kind.schemas, [], banned);
    const values = (kind.values as string[] | undefined)?.filter((value) => strings.has(value));
    return values ? union([NOTHING, ...values.map(bytes)]) : strings.term("raw");
  }

  /** Required members come in the schema's order, and each optional one anywhere among them. */
  members(kind: Kind, style: MemberStyle): () => Term {
    const { declared, required, isOpen } = keysOf(kind);
    const names = this.reader.kindsOf([{ type: "string" }, ...kind.schemas.map((each) => each.propertyNames ?? true)]);
    const isLimited = kind.schemas.some(({ propertyNames }) => propertyNames !== undefined);
    const isName = (key: string): boolean =>
      names.some(({ schemas, values }) => (values?.includes(key) ?? true) && this.#stringsOf(schemas).has(key));
    const others = (isOpen ? names : []).map(({ schemas, values }) => {
      const patterns = [style.keyPattern ?? [], values ? `^(?:${anyOf(values as string[])})$` : []].flat();
      return this.#stringsOf(
        schemas,
        patterns,
        declared.map((key) => `^${anyOf([key])}$`),
      );
    });
    const keys = (encoding: "raw" | "json"): Term => union([NOTHING, ...others.map((each) => each.term(encoding))]);
    const fits = new Set(isLimited ? declared.filter(isName) : declared);
    if (required.some((key) => !fits.has(key))) return () => NOTHING;

    // The values' terms may not be there yet, since they can refer to this object.
    return () => {
      const memberOf = (key?: string): Term => style.member(key, this.reader.memberOf(kind, key), keys);
      const needed = required.map(memberOf);
      if (needed.includes(NOTHING)) return NOTHING;
      for (const key of required) fits.delete(key);
      const optional = [...fits].map(memberOf);
      const other = isOpen ? memberOf() : NOTHING;
      const id = newId();
      const rest = (done: number, used: bigint, isFirst = false): Term =>
        lazy(`${id}:${done}:${used.toString(32)}:${isFirst}`, done === needed.length, () => {
          const bit = (at: number): bigint => 1n << BigInt(at);
          const free = optional.map((term, at) => (used & bit(at) ? NOTHING : later(term, done, used | bit(at))));
          const next = alt(later(needed[done] ?? NOTHING, done + 1, used), later(other, done, used), union(free));
          return seq(isFirst ? EMPTY : style.separator, next);
        });
      const later = (member: Term, done: number, used: bigint): Term => seq(member, rest(done, used));
      return rest(0, 0n, true);
    };
  }

  #partsOf(kind: Kind): (readonly Kind[])[] {
    if (kind.values) return [];
    if (kind.type === "array")
      return Array.from({ length: prefixLength(kind) + 1 }, (_, at) => this.reader.itemOf(kind, at));
    if (kind.type !== "object") return [];
    const { declared, isOpen } = keysOf(kind);
    this.reader.spend(declared.length * kind.schemas.length, kind.schemas[0]);
    return [...declared, ...(isOpen ? [undefined] : [])].map((key) => this.reader.memberOf(kind, key));
  }

  #neededBy(kind: Kind): (readonly Kind[])[] {
    if (kind.type === "array") return this.#partsOf(kind).slice(0, most(kind, "minItems"));
    const required = kind.type === "object" && !kind.values ? keysOf(kind).required : [];
    this.reader.spend(required.length, kind.schemas[0]);
    return required.map((key) => this.reader.memberOf(kind, key));
  }

  #termOf(kind: Kind): Term {
    const { type, schemas, values } = kind;
    if (values) {
      this.reader.spend(STEPS.value * values.length, schemas[0]);
      return union([NOTHING, ...this.#fitting(kind, values).map((value) => bytes(jsonOf(value)))]);
    }
    switch (type) {
      case "null":
        return bytes("null");
      case "boolean":
        return alt(bytes("true"), bytes("false"));
      case "string":
        return seq(QUOTE, this.#stringsOf(schemas).term("json"), QUOTE);
      case "array":
        return this.#array(kind);
      case "object":
        return this.#object(kind);
      default:
        if (schemas.some(limitsNumbers)) this.reader.spend(STEPS.number, schemas[0]);
        return new Numbers(kind).term();
    }
  }

  #fitting(kind: Kind, values: readonly unknown[]): readonly unknown[] {
    if (kind.type === "string") return values.filter((value) => this.#stringsOf(kind.schemas).has(value as string));
    if (kind.type === "number" || kind.type === "integer") {
      const numbers = new Numbers(kind);
      return values.filter((value) => numbers.has(value as number));
    }
    for (const schema of kind.type === "array" || kind.type === "object" ? kind.schemas : []) {
      const name = Object.keys(schema).find((each) =>
        /^(items|properties|required|propertyNames)$|Items$|Prop/.test(each),
      );
      if (name) this.reader.refuse(schema, name, "it stands beside `enum` or `const`. Remove it");
    }
    return values;
  }

  #array(kind: Kind): Term {
    const [min, max] = [most(kind, "minItems"), least(kind, "maxItems")];
    const counted = max === Infinity ? Math.max(1, min, prefixLength(kind)) : max;
    const id = newId();
    const rest = (count: number): Term =>
      lazy(`${id}:${count}`, count >= min, () => {
        const item = count < max ? this.value(this.reader.itemOf(kind, count)) : NOTHING;
        return seq(count > 0 ? COMMA : EMPTY, item, rest(Math.min(count + 1, counted)));
      });
    return min > max ? NOTHING : seq(bytes("["), rest(0), bytes("]"));
  }

  #object(kind: Kind): Term {
    const members = this.members(kind, {
      separator: COMMA,
      member: (key, kinds, keys) =>
        seq(key === undefined ? seq(QUOTE, keys("json"), QUOTE) : bytes(JSON.stringify(key)), COLON, this.value(kinds)),
    });
    if (members() === NOTHING) return NOTHING;
    return lazy(`${newId()}`, false, () => seq(bytes("{"), members(), bytes("}")));
  }

  #stringsOf(schemas: readonly Keywords[], more: readonly string[] = [], banned: readonly string[] = []): Strings {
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
      const strings = this.strings.get(key) ?? new Strings(rule, (steps) => this.reader.spend(steps, holder));
      this.strings.set(key, strings);
      return strings;
    } catch (error) {
      if (!(error instanceof SyntaxError) || own.length === 0) throw error;
      this.reader.refuse(holder, "pattern", `${error.message.slice(-200)}. Simplify it`);
      const rest = schemas.map(({ pattern, ...others }) => others);
      return this.#stringsOf(rest, more, banned);
    }
  }
}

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
