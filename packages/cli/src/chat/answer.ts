// One turn of a chat: the reply as it arrives, then what it cost.
import type { Chat, Conversation, Model, Turn } from "@k3-engine/moe-runtime";
import { samplingOf } from "@k3-engine/moe-runtime/internal";
import type { SamplingFlags } from "../flags/reply.ts";
import { describePace, ReplyPrinter, reportCut } from "../io/reply.ts";
import { note, Progress } from "../io/status.ts";

export interface ReplyFlags extends SamplingFlags {
  readonly maxTokens?: number;
  readonly reasoningTokens?: number;
  readonly context?: number;
}

/** A reply that is stopped stays in the conversation as far as it came. */
export async function answer(
  model: Model,
  conversation: Conversation,
  turn: Turn,
  { maxTokens, reasoningTokens, seed, ...flags }: ReplyFlags,
  signal: AbortSignal,
): Promise<Chat> {
  using progress = new Progress("Reading the prompt");
  const reply = model.chat(turn.request, {
    ...{ promptIds: turn.promptIds, maxTokens, reasoningTokens, ...samplingOf(flags), seed, signal },
    onPromptProgress: (share) => progress.update(share),
    onToken: () => progress.pause(),
  });
  using printer = new ReplyPrinter();
  try {
    for await (const event of reply) printer.show(event);
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  if (reply.tokens.length > 0) {
    conversation.record(turn, reply);
    if (!process.stdout.isTTY) process.stdout.write("\n");
  }
  return reply;
}

/** Returns whether the reply counts as a failure. */
export function summarize(reply: Chat, flags: ReplyFlags): boolean {
  const { finishReason, stats } = reply;
  note(`${describePace(reply)} Prompt tokens reused: ${stats.cachedTokens} of ${stats.promptTokens}.`);
  if (finishReason === undefined) note("Stopped. The reply so far stays in the chat.");
  return reportCut(reply, flags);
}
