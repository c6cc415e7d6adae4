// One turn of a chat: the reply as it arrives, then what it cost.
import type { Generation, Model } from "@k3-engine/moe-runtime";
import type { SamplingFlags } from "../flags/reply.ts";
import { describePace, ReplyPrinter } from "../io/reply.ts";
import { note, Progress } from "../io/status.ts";
import type { Conversation, Turn } from "./conversation.ts";

export interface ReplyFlags extends SamplingFlags {
  readonly maxTokens: number;
}

/** A reply that is stopped stays in the conversation as far as it came. */
export async function answer(
  model: Model,
  conversation: Conversation,
  turn: Turn,
  { maxTokens, temperature, topP, seed }: ReplyFlags,
  signal: AbortSignal,
): Promise<Generation> {
  using progress = new Progress("Reading the prompt");
  const onPromptProgress = (share: number): void => progress.update(share);
  const generation = model.generate(turn.ids, { maxTokens, temperature, topP, seed, signal, onPromptProgress });
  using printer = new ReplyPrinter(generation, { tokenizer: model.info.tokenizer, request: turn.request });
  try {
    for await (const step of generation.steps()) {
      progress[Symbol.dispose]();
      printer.push(step);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  const { tokens, finishReason } = generation;
  if (tokens.length > 0) {
    conversation.record(turn, finishReason === "stop" ? tokens.slice(0, -1) : tokens, printer.finish());
    if (!process.stdout.isTTY) process.stdout.write("\n");
  }
  return generation;
}

export function summarize({ tokens, finishReason, stats }: Generation, contextLimit: number): void {
  note(`${describePace({ tokens, stats })} ` + `Prompt tokens reused: ${stats.cachedTokens} of ${stats.promptTokens}.`);
  if (finishReason === undefined) note("Stopped. The reply so far stays in the chat.");
  if (finishReason !== "length") return;
  const isFull = stats.promptTokens + tokens.length >= contextLimit;
  note(
    isFull
      ? `The reply was cut short, as the chat has filled the context of ${contextLimit} tokens. Start a new chat.`
      : "The reply was cut short. Raise --max-tokens or lower --effort.",
  );
}
