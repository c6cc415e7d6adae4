// `model.generate` and `model.chat`: two views of one decoding loop.

import { randomInt } from "node:crypto";
import { quote } from "@k3-engine/expert-store/internal";
import { CHAT_FIELDS, type ChatMessage, type ChatRequest } from "@k3-engine/tokenizer";
import { requestToRender } from "../chat-request.ts";
import { checkOptions } from "../check-options.ts";
import { RequestError, SetUpError } from "../errors.ts";
import { ModelFiles, type Prompt } from "../model-info.ts";
import { samplingOf } from "../sampling.ts";
import { Decoding, type GenerationState, type ModelParts, type Settings } from "./decoding.ts";
import type { Drafter } from "./drafter.ts";
import type { ChatEvent } from "./events.ts";
import { grammarOf, withSchema } from "./grammar.ts";
import {
  CHAT_RULES,
  type ChatOptions,
  DEFAULT_CHAT_TOKENS,
  GENERATE_RULES,
  type GenerateOptions,
  type SampledToken,
} from "./options.ts";
import { ReplyReader } from "./reply-reader.ts";

export interface Step extends SampledToken {
  /** The text that this token completes: empty inside a character or a possible stop string, and for a stop token. */
  readonly text: string;
}

/** The continuation of a prompt. Iterate over it for its text. */
export interface Generation extends GenerationState, AsyncIterable<string> {
  /** Iterates over the tokens instead, without those of `continueFrom`. */
  steps(): AsyncIterable<Step>;
}

/** An assistant's turn. Iterate over it for its events. */
export interface Chat extends GenerationState, AsyncIterable<ChatEvent> {
  /** The turn so far, to add to the messages of the next. */
  readonly message: ChatMessage;
}

type Parts = ModelParts & { readonly drafter?: Drafter | null };

export function generate(model: Parts, prompt: Prompt, options: GenerateOptions = {}): Generation {
  model.closed.throwIfAborted();
  checkOptions("generate", options, GENERATE_RULES);
  const { info } = model;
  const ids = info.encodePrompt(prompt);
  const tokenizer = info.hasTokenizer || options.stop !== undefined ? info.tokenizer : undefined;
  const reader = new ReplyReader(tokenizer, undefined, options);
  const settings = settingsOf(model, prompt, ids, options, Infinity);
  const grammar = grammarOf(info, undefined, options, settings.maxTokens);
  return new TextGeneration(model, ids, reader, { ...settings, grammar });
}

export function chat(model: Parts, messages: readonly ChatMessage[] | ChatRequest, options: ChatOptions = {}): Chat {
  model.closed.throwIfAborted();
  if (typeof messages !== "object" || messages === null) {
    throw new RequestError(`Expected a list of messages, each with a role and content, got ${quote(messages)}.`);
  }
  const misplaced = CHAT_FIELDS.find((name) => name in Object(options));
  if (misplaced) throw new RequestError(`\`${misplaced}\` is not an option. Write chat({ messages, ${misplaced} }).`);
  checkOptions("chat", options, CHAT_RULES);
  const request = withSchema(Array.isArray(messages) ? { messages } : (messages as ChatRequest), options.schema);
  const ids = model.info.encodePrompt(options.promptIds ?? request);
  const rendered = requestToRender(request);
  const reader = new ReplyReader(model.info.tokenizer, rendered, options);
  const settings = settingsOf(model, request, ids, options, DEFAULT_CHAT_TOKENS);
  const grammar = grammarOf(model.info, rendered, options, settings.maxTokens);
  return new ChatGeneration(model, ids, reader, { ...settings, grammar });
}

function settingsOf(
  model: Parts,
  given: Prompt,
  prompt: readonly number[],
  options: GenerateOptions,
  defaultTokens: number,
): Settings {
  const { advice, contextLimit, vocabularySize } = ModelFiles.of(model.info);
  const { seed = randomInt(2 ** 47) } = options;
  const { maxTokens = defaultTokens, drafter = model.drafter } = options;
  const continueFrom = [...(options.continueFrom ?? [])];
  const room = contextLimit - prompt.length;
  if (continueFrom.some((id) => id >= vocabularySize)) {
    throw new RequestError(`Expected ids below ${vocabularySize} in \`continueFrom\`. Give this model's own tokens.`);
  }
  if (Math.min(continueFrom.length, maxTokens) > room) {
    throw new SetUpError(
      `The prompt and the reply so far have ${prompt.length + continueFrom.length} tokens, and the context limit is ` +
        `${contextLimit}. Raise \`context\`.`,
      { code: "context_length_exceeded" },
    );
  }
  return {
    ...options,
    ...{ ...advice, ...samplingOf(options), seed, drafter, continueFrom },
    images: ModelFiles.of(model.info).imagesIn(given, prompt),
    maxTokens: Math.min(maxTokens, room),
    limit: room < maxTokens ? "context" : options.maxTokens === undefined ? "default" : "maxTokens",
    stopTokens: options.ignoreEos ? [] : advice.stopTokens,
  };
}

class TextGeneration extends Decoding implements Generation {
  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    for await (const event of this.events()) if (event.type === "content") yield event.text;
  }

  async *steps(): AsyncGenerator<Step> {
    for await (const { sampled, events } of this.run()) {
      if (sampled) yield { ...sampled, text: events.map((event) => ("text" in event ? event.text : "")).join("") };
    }
  }
}

class ChatGeneration extends Decoding implements Chat {
  [Symbol.asyncIterator](): AsyncGenerator<ChatEvent> {
    return this.events();
  }

  get message(): ChatMessage {
    const { reasoning, content, toolCalls } = this.reply;
    const calls = toolCalls.map((call) => ({ type: "function", function: { ...call } }) as const);
    return {
      role: "assistant",
      content,
      ...(reasoning && { reasoning_content: reasoning }),
      ...(calls.length > 0 && { tool_calls: calls }),
    };
  }
}
