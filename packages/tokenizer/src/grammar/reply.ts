// The grammar of a whole reply: free reasoning, and then an answer or calls as the request allows.
import { type ChatRequest, declaredFunctions, isThinking } from "../chat-request.ts";
import { JsonSize, preview } from "../json.ts";
import { isSchema, type Schema } from "../schema/keywords.ts";
import { SchemaBudget, SchemaReader } from "../schema/reader.ts";
import type { Claim } from "../schema/validate.ts";
import { anyOf } from "../text.ts";
import type { GrammarOptions, Reply, ReplyGrammar } from "../tokenizer.ts";
import { validateAside } from "../validate-aside.ts";
import { Task, type Work } from "../work.ts";
import { callsTerm } from "./calls.ts";
import { inAnyLayout } from "./indented.ts";
import { JsonGrammar } from "./json.ts";
import type { ReplyLayout } from "./layout.ts";
import { Markup } from "./markup.ts";
import { Matcher } from "./matcher.ts";
import type { Strings } from "./strings.ts";
import {
  ANYTHING,
  alt,
  and,
  bytes,
  EMPTY,
  NOTHING,
  not,
  oneOf,
  repeat,
  seq,
  type Term,
  trimTerms,
  union,
} from "./terms.ts";
import { CUT, type Vocabulary } from "./vocabulary.ts";
import { prepare } from "./warm-up.ts";

/** For a text that is no chat. */
export const PLAIN_LAYOUT: ReplyLayout = {
  ...{ openings: [""], answer: "{text}", calling: [] },
  tags: { thought: [], text: [], argument: [] },
};

const MAX_CACHED_GRAMMARS = 8;
const OPENS_JSON = seq(repeat(union([..." \t\r\n"].map(bytes)), 0, Infinity), bytes("{"), ANYTHING);

/** A grammar that may be yet to compile. */
export interface PendingGrammar {
  finish(): ReplyGrammar;
  paced(): Promise<ReplyGrammar>;
}

/** Undefined where nothing limits the reply. `layoutOf` may have to render the chat, so it is asked only if needed. */
export function replyGrammar(
  vocabulary: Vocabulary,
  request: ChatRequest,
  layoutOf: () => ReplyLayout,
  options: GrammarOptions & { readonly stopTokens: readonly number[] },
): PendingGrammar | undefined {
  const { response_format: format, tool_choice: choice } = request;
  const { stopTokens, parallelToolCalls = true } = options;
  const declared = declaredFunctions(request);
  const schema =
    format?.type === "json_schema" ? format.json_schema.schema : format?.type === "json_object" && { type: "object" };
  const budget = isThinking(request) ? (options.reasoningTokens ?? Infinity) : 0;
  const isFree = !schema && declared.size === 0;
  if (isFree && budget === Infinity) return undefined;
  const layout = layoutOf();
  if (isFree && !layout.openings.some((pattern) => pattern.includes("{thought}"))) return undefined;
  if (stopTokens.length === 0) {
    throw new TypeError("Expected a stop token to end the reply with, found none. Give the model an `eos_token_id`.");
  }

  const task = compileOnce(vocabulary, { layout, declared: [...declared], schema, choice, stopTokens });
  const grammarOf = ({ starts, masks, claimsOf }: Compiled): ReplyGrammar => ({
    async begin() {
      await prepare(vocabulary);
      const matcher = new Matcher(vocabulary, starts[Number(parallelToolCalls)], stopTokens, budget, masks);
      return Object.assign(matcher, {
        async check(reply: Finished) {
          const claims = claimsOf(reply);
          return typeof claims === "string" ? claims : await validateAside(claims);
        },
      });
    },
  });
  return { finish: () => grammarOf(task.finish()), paced: () => task.paced().then(grammarOf) };
}

/** All that decides a grammar, beside the vocabulary. */
interface Demands {
  readonly layout: ReplyLayout;
  readonly declared: readonly (readonly [name: string, { parameters?: unknown; strict?: unknown }])[];
  readonly schema: unknown;
  readonly choice: ChatRequest["tool_choice"];
  readonly stopTokens: readonly number[];
}

type Finished = Pick<Reply, "content" | "toolCalls">;

interface Compiled {
  /** For at most one call, and for any number. */
  readonly starts: readonly Term[];
  readonly masks: Map<Term, Int32Array>;
  /** What is left to validate of a reply, or else its fault. */
  claimsOf(reply: Finished): Claim[] | string;
}

const recent = new WeakMap<Vocabulary, Map<string, Task<Compiled>>>();

/** A request is checked before it is answered, once for each choice, and the jobs of a batch mostly share a schema. */
function compileOnce(vocabulary: Vocabulary, demands: Demands): Task<Compiled> {
  const known = recent.get(vocabulary) ?? new Map<string, Task<Compiled>>();
  recent.set(vocabulary, known);
  const key = JSON.stringify(demands, (_, value) => (typeof value === "bigint" ? Number(value) : value));
  // Terms read their schema as they expand, by when the caller may have changed its own.
  const compiled = known.get(key) ?? new Task(compile(vocabulary, key, demands.layout));
  known.delete(key);
  if (known.size === MAX_CACHED_GRAMMARS) known.delete(known.keys().next().value as string);
  known.set(key, compiled);
  return compiled;
}

function* compile(vocabulary: Vocabulary, demands: string, layout: ReplyLayout): Work<Compiled> {
  const { declared, schema, choice, stopTokens }: Demands = JSON.parse(demands);
  trimTerms();
  const markup = new Markup(vocabulary, stopTokens);
  const [steps, strings] = [new SchemaBudget(), new Map<string, Strings>()];
  const grammarOf = (
    root: unknown,
    name: string,
    banned: readonly string[],
    isLenient?: boolean,
  ): Work<JsonGrammar> => {
    if (!isSchema(root)) throw new TypeError(`Expected ${name} to be a JSON schema, found ${preview(root)}.`);
    return JsonGrammar.of(new SchemaReader(root, name, steps, isLenient), banned, strings);
  };
  const isCallable = (name: string): boolean =>
    typeof choice === "object" && choice ? choice.function.name === name : choice !== "none";
  const tools = new Map<string, JsonGrammar>();
  const banned = layout.tags.argument.map((tag) => anyOf([tag]));
  for (const [name, { parameters, strict }] of declared.filter(([name]) => isCallable(name))) {
    const what = `the parameters of ${preview(name)}`;
    tools.set(name, yield* grammarOf(parameters ?? { properties: {} }, what, banned, strict === false));
  }
  const answer = schema ? yield* grammarOf(schema, "the schema", markup.patternsOf(layout.tags.text)) : undefined;
  const mustCall = Boolean(choice) && choice !== "auto" && choice !== "none";

  const free = markup.text(layout.tags.text);
  // Where a call needs no tag, an answer must not begin as one does.
  const prose = layout.format?.start.includes("") ? and([free, not(OPENS_JSON)]) : free;
  const text = answer ? yield* answerTerm(answer) : prose;
  const callsOf = tools.size > 0 ? yield* callsTerm(markup, layout, tools) : () => NOTHING;
  const thought = seq(markup.text(layout.tags.thought), alt(oneOf([[CUT, CUT]]), EMPTY));
  const starts = [false, true].map((isParallel) => {
    const slots = { text: answer || mustCall ? EMPTY : prose, calls: callsOf(isParallel) };
    return seq(
      union(layout.openings.map((pattern) => markup.fill(pattern, { thought }))),
      alt(
        mustCall ? NOTHING : markup.fill(layout.answer, { text }),
        ...layout.calling.map((each) => markup.fill(each, slots)),
      ),
      markup.stop,
    );
  });
  if (starts.includes(NOTHING))
    throw new TypeError("Expected a function that `tool_choice` asks for, found none. Declare it.");

  function claimsOf({ content, toolCalls }: Finished): Claim[] | string {
    const claim = ({ reader }: JsonGrammar, json: string, what: string): Claim => ({
      what,
      schema: reader.hasSkipped || reader.root,
      json,
    });
    if (toolCalls.length === 0)
      return mustCall ? "it calls no tool" : answer ? [claim(answer, content, "the answer")] : [];
    const stranger = toolCalls.find(({ name }) => !tools.has(name));
    if (stranger) return `${preview(stranger.name)} may not be called`;
    return toolCalls.map(({ name, arguments: json }) =>
      claim(tools.get(name) as JsonGrammar, json, `the call of ${preview(name)}`),
    );
  }

  return { starts, masks: new Map(), claimsOf };
}

/** The request that stands for a schema alone. */
export function requestFor(schema: Schema): ChatRequest {
  new JsonSize().add(schema);
  return { messages: [], response_format: { type: "json_schema", json_schema: { schema: schema as object } } };
}

function* answerTerm(grammar: JsonGrammar): Work<Term> {
  const { reader } = grammar;
  const term = grammar.value(yield* reader.kindsOf([reader.root]));
  if (term !== NOTHING) return inAnyLayout(term);
  throw new TypeError(
    `Expected a value to fit ${reader.placeOf()}, found none. Look for bounds that exclude each other, or for a ` +
      "required property that is not allowed or holds itself.",
  );
}
