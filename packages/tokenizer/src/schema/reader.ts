// Reads a JSON schema as a choice among plain kinds of value, with `$ref`, `allOf`, `anyOf` and `oneOf` resolved.
import { isObject, preview } from "../json.ts";
import { all, each, type Work } from "../work.ts";
import { faultOf, isKeyword, isSchema, type Keywords, type Schema, TYPES } from "./keywords.ts";

/** For all the schemas of a request. A step takes under a microsecond. */
export const MAX_SCHEMA_STEPS = 600_000;
/** For each subschema that is read. So a request may have 10,000: twice the properties that OpenAI takes. */
const STEPS_A_SCHEMA = 30;
const MAX_REFERENCES = 64;

export class SchemaBudget {
  #steps = 0;

  spend(steps: number, place: () => string): void {
    this.#steps += steps;
    if (this.#steps <= MAX_SCHEMA_STEPS) return;
    throw new TypeError(
      `Expected schemas that compile in ${MAX_SCHEMA_STEPS} steps, found more at ${place()}. ` +
        "Use fewer properties, choices or enum values, or simpler patterns.",
    );
  }
}

/** The values of one type that fit every one of some schemas. */
export interface Kind {
  readonly type: (typeof TYPES)[number];
  readonly schemas: readonly Keywords[];
  /** What `enum` and `const` leave. They are yet to be held against the other keywords. */
  readonly values?: readonly unknown[];
}

/** One way through the choices of a schema. */
interface Branch {
  readonly schemas: readonly Keywords[];
  /** The schema that has a `oneOf`, and the choice that was made in it. */
  readonly picks: readonly (readonly [Keywords, number])[];
}

const TYPE_HINTS: Partial<Record<Kind["type"], RegExp>> = {
  object: /^(properties|required|additionalProperties|propertyNames)$/,
  array: /^(items|prefixItems|m..Items)$/,
  string: /^(pattern|format|m..Length)$/,
  number: /^(m..imum|exclusiveM..imum|multipleOf)$/,
};

export class SchemaReader {
  /** Whether a keyword was passed over, as only a lenient reader does. */
  hasSkipped = false;
  readonly #paths = new Map<Schema, string>();
  readonly #checked = new Map<Keywords, Keywords>();
  readonly #ids = new Map<Schema, number>();
  readonly #kinds = new Map<string, Kind[]>();

  constructor(
    readonly root: Schema,
    private readonly name: string,
    private readonly budget: SchemaBudget,
    /** Undefined for a schema that cannot be made lenient. */
    private readonly isLenient?: boolean,
  ) {
    this.#paths.set(root, "#");
    const names = Object.keys(root);
    if (names.length === 0 || (names.some(isKeyword) && !names.includes("schema"))) return;
    this.refuse(
      root as Keywords,
      names[0],
      'that is no keyword. Give a JSON schema itself, such as {"type": "object"}',
    );
  }

  /** Throws a `TypeError`, unless the reader is lenient. */
  refuse(schema: Keywords, keyword: string, fault: string): void {
    this.hasSkipped = true;
    if (this.isLenient) return;
    const way = this.isLenient === false ? ', or give the tool "strict": false to leave it to the model' : "";
    throw new TypeError(`Cannot enforce \`${keyword.slice(0, 60)}\` at ${this.placeOf(schema)}: ${fault}${way}.`);
  }

  placeOf(schema: Schema = this.root): string {
    return `${(this.#paths.get(schema) ?? "#").slice(0, 200)} of ${this.name}`;
  }

  spend(steps: number, schema?: Schema): void {
    this.budget.spend(steps, () => this.placeOf(schema));
  }

  /** The values that fit all of `schemas`. The same schemas give the same list. */
  *kindsOf(schemas: readonly Schema[]): Work<readonly Kind[]> {
    const distinct = [...new Set(schemas)].filter((schema) => schema !== true);
    for (const schema of distinct) this.#ids.set(schema, this.#ids.get(schema) ?? this.#ids.size);
    const key = distinct.map((schema) => this.#ids.get(schema)).join();
    let kinds = this.#kinds.get(key);
    if (!kinds) {
      const branches = yield* this.#allOf(yield* all(distinct, (schema) => this.#branches(schema, [])));
      const byBranch = yield* each(branches, (branch) => this.#split(branch.schemas));
      kinds = joinConstants(byBranch.flat());
      this.#kinds.set(key, kinds);
      yield* this.#checkExclusive(branches, byBranch);
    }
    return kinds;
  }

  /** The value of an object's `key`, or of any key that it does not declare. */
  memberOf({ schemas }: Pick<Kind, "schemas">, key?: string): Work<readonly Kind[]> {
    return this.kindsOf(
      schemas.map(({ properties = {}, additionalProperties = true }) =>
        key !== undefined && Object.hasOwn(properties, key) ? properties[key] : additionalProperties,
      ),
    );
  }

  itemOf({ schemas }: Kind, index: number): Work<readonly Kind[]> {
    return this.kindsOf(
      schemas.map((schema) => {
        const rest = Array.isArray(schema.items) ? schema.additionalItems : (schema.items as Schema | undefined);
        return prefixOf(schema)[index] ?? rest ?? true;
      }),
    );
  }

  /** The types that an argument may have, for a format that writes strings without quotes. Integers are numbers. */
  *argumentTypes(key?: string): Work<Set<string>> {
    const objects = (yield* this.kindsOf([this.root])).filter(({ type }) => type === "object");
    const kinds = (yield* all(objects, (kind) => this.memberOf(kind, key))).flat();
    return new Set(kinds.map(({ type }) => (type === "integer" ? "number" : type)));
  }

  *#branches(given: Schema, outer: readonly Keywords[]): Work<Branch[]> {
    if (typeof given === "boolean") return given ? [{ schemas: [], picks: [] }] : [];
    const schema = yield* this.#check(given);
    if (outer.includes(schema) || outer.length > MAX_REFERENCES) {
      this.refuse(
        schema,
        "$ref",
        `it leads to itself, or through over ${MAX_REFERENCES} schemas, to no value. Remove it`,
      );
      return [];
    }
    const inner = (schemas: readonly Schema[]): Work<Branch[][]> =>
      all(schemas, (part) => this.#branches(part, [...outer, schema]));
    const { $ref, allOf = [], anyOf, oneOf } = schema;
    const picked = (oneOf && (yield* inner(oneOf)))?.flatMap((choice, at) =>
      choice.map(({ schemas, picks }) => ({ schemas, picks: [...picks, [schema, at] as const] })),
    );
    const parts = yield* inner([...allOf, ...($ref === undefined ? [] : [this.#target(schema, $ref)])]);
    const choices = [anyOf && (yield* inner(anyOf)).flat(), picked].filter((choice) => choice !== undefined);
    return yield* this.#allOf([[{ schemas: [schema], picks: [] }], ...parts, ...choices]);
  }

  *#allOf(parts: readonly Branch[][]): Work<Branch[]> {
    const both = (a: Branch, b: Branch): Branch => {
      this.spend(3 + a.schemas.length + b.schemas.length + a.picks.length, b.schemas[0]);
      return { schemas: [...new Set([...a.schemas, ...b.schemas])], picks: [...a.picks, ...b.picks] };
    };
    let branches: Branch[] = [{ schemas: [], picks: [] }];
    for (const part of parts) branches = (yield* all(branches, (a) => each(part, (b) => both(a, b)))).flat();
    return branches;
  }

  /** The keywords that can be enforced. */
  *#check(given: Keywords): Work<Keywords> {
    let schema = this.#checked.get(given);
    if (schema) return schema;
    const path = this.#paths.get(given) ?? "#";
    this.spend(STEPS_A_SCHEMA, given);
    const entries = Object.entries(given).filter(([name, value]) => {
      const fault = value !== undefined && faultOf(given, name);
      if (fault) this.refuse(given, name, fault);
      return value !== undefined && !fault;
    });
    schema = Object.fromEntries(entries) as Keywords;
    this.#checked.set(given, schema);
    this.#paths.set(schema, path);
    for (const [name, value] of entries) {
      if (typeof value !== "object" || ["enum", "const", "required"].includes(name)) continue;
      if (name !== "properties" && !Array.isArray(value)) this.#paths.set(value, `${path}/${name}`);
      else yield* each(Object.keys(value), (key) => this.#paths.set(value[key], `${path}/${name}/${key}`));
    }
    return schema;
  }

  #target(schema: Keywords, reference: string): Schema {
    const [start, ...keys] = reference.replace(/(%[0-7][\da-f]|%[c-f][\da-f](%[89ab][\da-f])+)/gi, decode).split("/");
    const target = keys
      .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"))
      .reduce<unknown>((holder, key) => (Object.hasOwn(Object(holder), key) ? Object(holder)[key] : null), this.root);
    if (start === "#" && isSchema(target)) return this.#paths.set(target, reference) && target;
    this.refuse(schema, "$ref", `${preview(reference)} is no part of this schema. Write one such as "#/$defs/name"`);
    return true;
  }

  /** Where no type is named, keywords such as `properties` show which one is meant. */
  #split(schemas: readonly Keywords[]): Kind[] {
    const values = valuesOf(schemas);
    const names = schemas.flatMap(Object.keys);
    this.spend(names.length + schemas.length * (values?.length ?? 0), schemas[0]);
    const allowed = TYPES.filter((type) => allows(schemas, type));
    const hinted = allowed.filter((type) => names.some((name) => TYPE_HINTS[type]?.test(name)));
    const types = values || names.includes("type") || hinted.length === 0 ? allowed : hinted;
    return types
      .filter((type) => type !== "integer" || !types.includes("number"))
      .map((type) => ({ type, schemas, values: values?.filter((value) => hasType(value, type)) }))
      .filter((kind) => kind.values?.length !== 0);
  }

  /** `oneOf` is `anyOf` where no value that is written for one choice can fit another. */
  *#checkExclusive(branches: readonly Branch[], kinds: readonly Kind[][]): Work<void> {
    for (const [at, { picks }] of branches.entries()) {
      for (const [owner, pick] of picks) {
        this.spend(branches.length * (1 + picks.length), owner);
        const rivals = branches.filter((other) => other.picks.some(([by, its]) => by === owner && its !== pick));
        for (const { schemas } of rivals) {
          if ((yield* all(kinds[at], (kind) => this.#excludes(schemas, kind))).every(Boolean)) continue;
          this.refuse(owner, "oneOf", "a value could fit two of its choices. Use `anyOf`");
          break;
        }
      }
    }
  }

  *#excludes(schemas: readonly Keywords[], kind: Kind): Work<boolean> {
    this.spend(schemas.length + (kind.values?.length ?? 0), schemas[0]);
    if (!allows(schemas, kind.type === "number" ? "integer" : kind.type)) return true;
    if (kind.values) return valuesOf([...schemas, { enum: kind.values }])?.length === 0;
    if (kind.type !== "object") return false;
    const { required, declared, isOpen } = keysOf(kind);
    const known = new Set(declared);
    if (!isOpen && keysOf({ schemas }).required.some((key) => !known.has(key))) return true;
    for (const key of required) {
      const [own, other] = yield* all([kind, { schemas }], (holder) => this.memberOf(holder, key));
      this.spend(own.length + other.length, schemas[0]);
      const [one, another] = [own, other].map((kinds) => kinds.flatMap(({ values }) => values ?? [undefined]));
      if (![...one, ...another].includes(undefined) && valuesOf([{ enum: one }, { enum: another }])?.length === 0)
        return true;
    }
    return false;
  }
}

/** A long `anyOf` of strings, each with a title, is as quick as an `enum` once it is one kind. */
function joinConstants(kinds: Kind[]): Kind[] {
  const isBare = ({ type, schemas, values }: Kind): boolean =>
    type === "string" &&
    values !== undefined &&
    !schemas.flatMap(Object.keys).some((name) => TYPE_HINTS.string?.test(name));
  const bare = new Set(kinds.filter(isBare));
  if (bare.size < 2) return kinds;
  const joined: Kind = { type: "string", schemas: [], values: [...bare].flatMap(({ values = [] }) => values) };
  return [joined, ...kinds.filter((kind) => !bare.has(kind))];
}

function decode(escaped: string): string {
  return Buffer.from(escaped.replaceAll("%", ""), "hex").toString();
}

export function prefixOf({ prefixItems, items }: Keywords): readonly Schema[] {
  return prefixItems ?? (Array.isArray(items) ? items : []);
}

/** An object that lists its properties gets no others unless it asks for them. */
export function keysOf({ schemas }: Pick<Kind, "schemas">): {
  declared: string[];
  required: string[];
  isOpen: boolean;
} {
  const needed = new Set(schemas.flatMap(({ required = [] }) => required));
  const declared = [...new Set([...schemas.flatMap(({ properties = {} }) => Object.keys(properties)), ...needed])];
  const isOpen =
    schemas.every(({ additionalProperties }) => additionalProperties !== false) &&
    (schemas.some((schema) => schema.additionalProperties) || !schemas.some((schema) => schema.properties));
  return { declared, required: declared.filter((key) => needed.has(key)), isOpen };
}

function allows(schemas: readonly Keywords[], type: Kind["type"]): boolean {
  return schemas.every(({ type: named = TYPES, nullable }) => {
    const names = [named].flat();
    return names.includes(type) || (type === "integer" && names.includes("number")) || (type === "null" && nullable);
  });
}

function valuesOf(schemas: readonly Keywords[]): readonly unknown[] | undefined {
  const lists = schemas.flatMap((schema) => ["const" in schema ? [schema.const] : undefined, schema.enum]);
  const [first, ...others] = lists.filter((list) => list !== undefined);
  const sets = others.map((list) => new Set(list.map(identityOf)));
  return first?.filter((value) => sets.every((set) => set.has(identityOf(value))));
}

/** The same for equal values, in whatever order their keys are. */
function identityOf(value: unknown): string {
  const sorted = (item: object): object =>
    Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  return JSON.stringify(
    value,
    typeof value === "object" ? (_, item) => (isObject(item) ? sorted(item) : item) : undefined,
  );
}

function hasType(value: unknown, type: Kind["type"]): boolean {
  if (type === "integer") return Number.isInteger(value);
  return type === (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
}
