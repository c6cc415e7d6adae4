// What a protocol's adapter makes of a request: the work to do, and the format to answer in.
import type { ChatEvent, ChatOptions, EndEvent } from "@k3-engine/moe-runtime";
import type { ChatRequest, Tokenizer } from "@k3-engine/tokenizer";
import { z } from "zod";
import type { Choice } from "./choice.ts";

/** A request, checked and encoded. Getting here reads no weights. */
export interface PreparedRequest {
  /** Absent for a plain completion. */
  readonly chat?: ChatRequest;
  readonly prompts: readonly (readonly number[])[];
  readonly choicesPerPrompt: number;
  readonly maxTokens: number;
  /** Whether the limit is k3's own, which nobody chose. */
  readonly isDefaultLimit: boolean;
  readonly seed?: number;
  /** For every choice's generation. */
  readonly options: ChatOptions;
  /** How many likeliest tokens to report beside each chosen one. Absent for no log-probabilities. */
  readonly topLogprobs?: number;
  /** Whether each choice begins with its prompt. */
  readonly echo?: boolean;
  format(names: ResponseNames, tokenizer: Tokenizer): ResponseFormat;
}

/** Another API's request, in the terms of OpenAI's chat. */
export interface Translation {
  /** The body of a chat completion. */
  readonly chat: object;
  format(request: PreparedRequest, names: ResponseNames, tokenizer: Tokenizer): ResponseFormat;
}

/** These go into a translation unchanged, and are checked there. */
export const SHARED_PARAMETERS: Record<never, z.ZodType> = Object.fromEntries(
  [
    ...["stream", "seed", "temperature", "top_k", "top_p", "min_p", "ignore_eos", "cache_salt"],
    ...["repetition_penalty", "frequency_penalty", "presence_penalty"],
  ].map((name) => [name, z.unknown().optional()]),
);

/** `cut_by` is k3's own field in every API: it tells the user's limit from one that nobody chose. */
export function cutBy({ isDefaultLimit }: Pick<PreparedRequest, "isDefaultLimit">, end?: EndEvent): string | undefined {
  if (end?.finishReason !== "length") return undefined;
  return end.cutBy === "context" ? "context" : isDefaultLimit ? "default" : "max_tokens";
}

export interface ResponseNames {
  /** Letters and digits, at most 24, from which the ids of the response and its tool calls are made. */
  readonly id: string;
  readonly modelName: string;
  readonly fingerprint: string;
}

/** Writes one answer in a protocol's terms: as the chunks of a stream, and whole. */
export interface ResponseFormat {
  opening(choice: Choice): object[];
  /** For the event that the choice has just taken. */
  chunks(choice: Choice, event: ChatEvent): object[];
  closing(usage: Usage, choices: readonly Choice[]): object[];
  whole(choices: readonly Choice[], usage: Usage): object;
}

/** In tokens. A prompt counts once, however many choices it has, and is cached only as far as it was for all of them. */
export type Usage = Readonly<Record<"prompt" | "cached" | "reply" | "reasoning", number>>;
