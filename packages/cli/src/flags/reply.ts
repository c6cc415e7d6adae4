// The flags that shape a reply, for run and chat.
import type { ChatRequest } from "@k3-engine/tokenizer";
import { type Command, Option } from "commander";
import { numberIn, wholeNumber } from "./values.ts";

export interface SamplingFlags {
  readonly temperature?: number;
  readonly topP?: number;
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
    .option("--seed <n>", "the same seed gives the same text (default: random)", wholeNumber(0));
}

const EFFORTS = ["none", "low", "high", "max"] as const;

export interface ChatFlags {
  readonly system?: string;
  readonly effort?: (typeof EFFORTS)[number];
}

/** A chat before its first question. */
export function chatRequestOf({ system, effort }: ChatFlags): ChatRequest {
  return { messages: system === undefined ? [] : [{ role: "system", content: system }], reasoning_effort: effort };
}

export function effortFlag(description: string): Option {
  return new Option("--effort <level>", description).choices(EFFORTS);
}
