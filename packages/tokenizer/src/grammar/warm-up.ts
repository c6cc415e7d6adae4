// V8 interprets code before it compiles it, so a process's first masks would take several times as long as the rest.
import { SchemaBudget, SchemaReader } from "../schema/reader.ts";
import { each, Task, type Work } from "../work.ts";
import { inAnyLayout } from "./indented.ts";
import { JsonGrammar } from "./json.ts";
import { Matcher } from "./matcher.ts";
import type { Vocabulary } from "./vocabulary.ts";

const SCHEMA = {
  properties: {
    short: { maxLength: 12 },
    word: { pattern: "^[a-zé]+$" },
    any: {},
    "€ share": { minimum: 0, maximum: 9 },
  },
};
const VALUE = { short: "One, two, 3", word: "cafés", any: ["é\n", 1], "€ share": 0.25 };

const warmUps = new WeakMap<Vocabulary, Task<void>>();

/** Builds a vocabulary's tries and makes the masks of a sample reply, once. */
export async function prepare(vocabulary: Vocabulary): Promise<void> {
  const warming = warmUps.get(vocabulary) ?? new Task(warmUp(vocabulary));
  warmUps.set(vocabulary, warming);
  await vocabulary.tries.paced();
  await warming.paced();
}

function* warmUp(vocabulary: Vocabulary): Work<void> {
  const reader = new SchemaReader(SCHEMA, "the sample", new SchemaBudget());
  const json = (yield* JsonGrammar.of(reader, [], new Map())).value(yield* reader.kindsOf([SCHEMA]));
  const matcher = new Matcher(vocabulary, inAnyLayout(json), [], Infinity, new Map());
  yield* each(
    vocabulary.codec.encodePrompt(JSON.stringify(VALUE, null, 2), (same) => same),
    (token) => {
      matcher.mask();
      matcher.accept(token);
    },
  );
}
