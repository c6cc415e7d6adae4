// A reply as it arrives, in no protocol's terms.
import type { Reply, ToolCall } from "@k3-engine/tokenizer";

export type ChatEvent = TextEvent | ToolCallEvent | EndEvent;

export interface TextEvent {
  readonly type: "reasoning" | "content";
  /** Whole characters, and never empty. */
  readonly text: string;
  /** The places in `tokens` of those that spelt it. A token that spells parts of two events is with the first. */
  readonly positions: readonly number[];
}

/** A call comes once it is complete. */
export interface ToolCallEvent extends Readonly<ToolCall> {
  readonly type: "toolCall";
}

/** Always the last event, unless the iteration throws. */
export interface EndEvent {
  readonly type: "end";
  readonly finishReason: "stop" | "length";
  /** With `length`: the caller's limit, the one that a chat has without it, or the context's. */
  readonly cutBy?: "maxTokens" | "default" | "context";
  /** With `stop`, if one of the `stop` strings ended the reply. */
  readonly stopString?: string;
}

/** The sum of the events so far. */
export type ReplyParts = Omit<Reply, "finished">;
