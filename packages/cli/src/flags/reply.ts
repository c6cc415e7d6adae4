// The flags that shape a reply, for run and chat.
import type { SamplingOptions } from "@k3-engine/moe-runtime";
import type { ChatRequest } from "@k3-engine/tokenizer";
import { type Command, Option } from "commander";
import { numberIn, wholeNumber } from "./values.ts";

export interface SamplingFlags extends SamplingOptions {
  readonly seed?: number;
}

export function samplingFlags(command: Command): Command {
  return command
    .option("--temperature <t>", "0 picks the likeliest token (default: the model's advice, 1 for K3)", numberIn(0))
    .option(
      "--top-p <p>",
      "sample from the likeliest tokens that hold this share (default: 0.95 for K3)",
      numberIn(0, 1),
    )
    .option("--top-k <n>", "sample from this many of the likeliest tokens; 0 for all", wholeNumber(0))
    .option("--min-p <p>", "sample from the tokens with this share of the likeliest's probability", numberIn(0, 1))
    .option("--repetition-penalty <x>", "above 1 discourages the tokens of prompt and reply", numberIn(0.01, 100))
    .option("--frequency-penalty <x>", "taken off a logit for each time the reply has the token", numberIn(-2, 2))
    .option("--presence-penalty <x>", "taken off a logit if the reply has the token", numberIn(-2, 2))
    .option("--seed <n>", "the same seed gives the same text (default: random)", wholeNumber(0));
}

const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export interface ChatFlags {
  readonly system?: string;
  readonly effort?: (typeof EFFORTS)[number];
  readonly reasoningTokens?: number;
}

/** A chat before its first question. */
export function chatRequestOf({ system, effort }: ChatFlags, schema?: object): ChatRequest {
  return {
    messages: system === undefined ? [] : [{ role: "system", content: system }],
    reasoning_effort: effort,
    response_format: schema && { type: "json_schema", json_schema: { schema } },
  };
}

export function effortFlag(description: string): Option {
  return new Option("--effort <level>", description).choices(EFFORTS);
}

export function reasoningTokensFlag(): Option {
  return new Option("--reasoning-tokens <n>", "close the reasoning after so many tokens").argParser(wholeNumber(0));
}
