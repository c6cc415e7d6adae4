// Puts the tokenizer's grammar of a reply to work as a constraint.
import type { ChatRequest, ReplyGrammar, ReplyMatcher } from "@k3-engine/tokenizer";
import { RequestError } from "../errors.ts";
import { ModelFiles, type ModelInfo } from "../model-info.ts";
import type { Constraint, TokenMask, TokenMatcher } from "./constraint.ts";
import type { ChatOptions } from "./options.ts";

/** The share of a reply's limit that goes to reasoning, where the budget would leave no room for an answer. */
const REASONING_SHARE = 0.75;

export type Matcher = TokenMatcher & Partial<Pick<ReplyMatcher, "forced" | "check">>;

/** `schema` stands for a chat's `response_format`. */
export function withSchema(request: ChatRequest, schema: object | undefined): ChatRequest {
  if (schema === undefined) return request;
  if (request.response_format) throw new RequestError("Expected `schema` or `response_format`, got both. Give one.");
  return { ...request, response_format: { type: "json_schema", json_schema: { schema } } };
}

/** Throws a `RequestError` for what cannot be enforced. */
export function grammarOf(
  info: ModelInfo,
  chat: ChatRequest | undefined,
  { schema, reasoningTokens: budget, parallelToolCalls }: ChatOptions,
  maxTokens: number,
): ReplyGrammar | undefined {
  const request = chat ?? (schema && { schema });
  if (!request) return undefined;
  const { tokenizer, advice } = ModelFiles.of(info);
  const reasoningTokens =
    budget !== undefined && budget >= maxTokens ? Math.floor(REASONING_SHARE * maxTokens) : budget;
  try {
    return tokenizer.replyGrammar(request, { reasoningTokens, parallelToolCalls, stopTokens: advice.stopTokens });
  } catch (cause) {
    throw new RequestError((cause as Error).message, { cause });
  }
}

/** A token must suit both. */
export async function beginMatcher(grammar?: ReplyGrammar, constraint?: Constraint): Promise<Matcher | undefined> {
  const own = await grammar?.begin();
  const other = await constraint?.begin();
  if (!own && !other) return undefined;
  return {
    mask: () => intersection(own?.mask(), other?.mask()),
    accept(token) {
      own?.accept(token);
      other?.accept(token);
    },
    forced: own?.forced.bind(own),
    check: own?.check.bind(own),
    [Symbol.dispose]: () => other?.[Symbol.dispose]?.(),
  };
}

function intersection(a: TokenMask | undefined, b: TokenMask | undefined): TokenMask | undefined {
  return a && b ? a.map((word, at) => word & b[at]) : (a ?? b);
}
