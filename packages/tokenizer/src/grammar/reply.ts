// The grammar of a whole reply: free reasoning, and then an answer or calls as the request allows.
import { type ChatRequest, declaredFunctions, isThinking } from "../chat-request.ts";
import { JsonSize, preview } from "../json.ts";
import { isSchema, type Schema } from "../schema/keywords.ts";
import { SchemaBudget, SchemaReader } from "../schema/reader.ts";
import { loadValidator, type Validate } from "../schema/validate.ts";
import { anyOf } from "../text.ts";
import type { GrammarOptions, Reply, ReplyGrammar } from "../tokenizer.ts";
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

/** For a text that is no chat. */
export const PLAIN_LAYOUT: ReplyLayout = {
  ...{ openings: [""], answer: "{text}", calling: [] },
  tags: { thought: [], text: [], argument: [] },
};

const MAX_CACHED_GRAMMARS = 8;
const OPENS_JSON = seq(repeat(union([..." \t\r\n"].map(bytes)), 0, Infinity), bytes("{"), ANYTHING);

/** Undefined where nothing limits the reply. `layoutOf` may have to render the chat, so it is asked only if needed. */
export function replyGrammar(
  vocabulary: Vocabulary,
  request: ChatRequest,
  layoutOf: () => ReplyLayout,
  options: GrammarOptions & { readonly stopTokens: readonly number[] },
): ReplyGrammar | undefined {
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

  const demands = { layout, declared: [...declared], schema, choice, parallelToolCalls, stopTokens };
  const { start, masks, faultOf } = compileOnce(vocabulary, demands);
  return {
    async begin() {
      const validate: Validate = isFree ? () => undefined : await loadValidator();
      vocabulary.prepare();
      const matcher = new Matcher(vocabulary, start, stopTokens, budget, masks);
      return Object.assign(matcher, {
        check: (reply: Pick<Reply, "content" | "toolCalls">) => faultOf(reply, validate),
      });
    },
  };
}

/** All that decides a grammar, beside the vocabulary. */
interface Demands {
  readonly layout: ReplyLayout;
  readonly declared: readonly (readonly [name: string, { parameters?: unknown; strict?: unknown }])[];
  readonly schema: unknown;
  readonly choice: ChatRequest["tool_choice"];
  readonly parallelToolCalls: boolean;
  readonly stopTokens: readonly number[];
}

interface Compiled {
  readonly start: Term;
  readonly masks: Map<Term, Int32Array>;
  faultOf(reply: Pick<Reply, "content" | "toolCalls">, validate: Validate): string | undefined;
}

const recent = new WeakMap<Vocabulary, Map<string, Compiled>>();

/** A request is checked before it is answered, once for each choice, and the jobs of a batch mostly share a schema. */
function compileOnce(vocabulary: Vocabulary, demands: Demands): Compiled {
  const known = recent.get(vocabulary) ?? new Map<string, Compiled>();
  recent.set(vocabulary, known);
  const key = JSON.stringify(demands, (_, value) => (typeof value === "bigint" ? Number(value) : value));
  // Terms read their schema as they expand, by when the caller may have changed its own.
  const compiled = known.get(key) ?? compile(vocabulary, { ...JSON.parse(key), layout: demands.layout });
  known.delete(key);
  if (known.size === MAX_CACHED_GRAMMARS) known.delete(known.keys().next().value as string);
  known.set(key, compiled);
  return compiled;
}

function compile(vocabulary: Vocabulary, demands: Demands): Compiled {
  const { layout, declared, schema, choice, parallelToolCalls, stopTokens } = demands;
  trimTerms();
  const markup = new Markup(vocabulary, stopTokens);
  const [steps, strings] = [new SchemaBudget(), new Map<string, Strings>()];
  const grammarOf = (root: unknown, name: string, banned: readonly string[], isLenient?: boolean): JsonGrammar => {
    if (!isSchema(root)) throw new TypeError(`Expected ${name} to be a JSON schema, found ${preview(root)}.`);
    return new JsonGrammar(new SchemaReader(root, name, steps, isLenient), banned, strings);
  };
  const isCallable = (name: string): boolean =>
    typeof choice === "object" && choice ? choice.function.name === name : choice !== "none";
  const tools = new Map(
    declared
      .filter(([name]) => isCallable(name))
      .map(([name, { parameters, strict }]) => {
        const banned = layout.tags.argument.map((tag) => anyOf([tag]));
        return [
          name,
          grammarOf(parameters ?? { properties: {} }, `the parameters of ${preview(name)}`, banned, strict === false),
        ];
      }),
  );
  const answer = schema ? grammarOf(schema, "the schema", markup.patternsOf(layout.tags.text)) : undefined;
  const mustCall = Boolean(choice) && choice !== "auto" && choice !== "none";

  const free = markup.text(layout.tags.text);
  // Where a call needs no tag, an answer must not begin as one does.
  const prose = layout.format?.start.includes("") ? and([free, not(OPENS_JSON)]) : free;
  const text = answer ? answerTerm(answer) : prose;
  const calls = tools.size > 0 ? callsTerm(markup, layout, tools, parallelToolCalls) : NOTHING;
  const calling = layout.calling.map((each) => markup.fill(each, { text: answer || mustCall ? EMPTY : prose, calls }));
  const thought = seq(markup.text(layout.tags.thought), alt(oneOf([[CUT, CUT]]), EMPTY));
  const start = seq(
    union(layout.openings.map((pattern) => markup.fill(pattern, { thought }))),
    alt(mustCall ? NOTHING : markup.fill(layout.answer, { text }), ...calling),
    markup.stop,
  );
  if (start === NOTHING)
    throw new TypeError("Expected a function that `tool_choice` asks for, found none. Declare it.");

  function faultOf(
    { content, toolCalls }: Pick<Reply, "content" | "toolCalls">,
    validate: Validate,
  ): string | undefined {
    const against = ({ reader }: JsonGrammar, json: string, what: string): string | undefined => {
      const fault = validate(reader.hasSkipped ? true : reader.root, json);
      return fault && `${what} does not fit its schema: ${fault}`;
    };
    if (toolCalls.length === 0) return mustCall ? "it calls no tool" : answer && against(answer, content, "the answer");
    const faults = toolCalls.map(({ name, arguments: json }) => {
      const tool = tools.get(name);
      return tool ? against(tool, json, `the call of ${preview(name)}`) : `${preview(name)} may not be called`;
    });
    return faults.find(Boolean);
  }

  return { start, masks: new Map(), faultOf };
}

/** The request that stands for a schema alone. */
export function requestFor(schema: Schema): ChatRequest {
  new JsonSize().add(schema);
  return { messages: [], response_format: { type: "json_schema", json_schema: { schema: schema as object } } };
}

function answerTerm(grammar: JsonGrammar): Term {
  const { reader } = grammar;
  const term = grammar.value(reader.kindsOf([reader.root]));
  if (term !== NOTHING) return inAnyLayout(term);
  throw new TypeError(
    `Expected a value to fit ${reader.placeOf()}, found none. Look for bounds that exclude each other, or for a ` +
      "required property that is not allowed or holds itself.",
  );
}
