// What Anthropic's messages and OpenAI's responses share: a reply is a list of blocks, and a stream opens and closes each.
import type { ChatEvent, TextEvent, ToolCallEvent } from "@k3-engine/moe-runtime";
import type { Choice, ScoredToken } from "./choice.ts";

export interface TextBlock {
  readonly type: TextEvent["type"];
  text: string;
  readonly scored: ScoredToken[];
}
export type Block = TextBlock | ToolCallEvent;

/** Each method gives a stream's chunks for the block with this index. */
export abstract class BlockFormat {
  protected readonly blocks: Block[] = [];

  protected abstract open(block: Block, index: number): object[];
  /** Gets only what was added. */
  protected abstract extend(added: Block, index: number): object[];
  protected abstract close(block: Block, index: number, isCut: boolean): object[];

  chunks(choice: Choice, event: ChatEvent): object[] {
    const { blocks } = this;
    const [last, index] = [blocks.at(-1), blocks.length - 1];
    if (event.type === "end") return last ? this.close(last, index, event.finishReason === "length") : [];
    const added = event.type === "toolCall" ? event : { ...event, scored: choice.scoredBy(event) };
    if (last && "text" in last && last.type === added.type) {
      last.text += added.text;
      for (const token of added.scored) last.scored.push(token);
      return this.extend(added, index);
    }
    blocks.push(added);
    const closing = last ? this.close(last, index, false) : [];
    return [...closing, ...this.open(added, index + 1), ...this.extend(added, index + 1)];
  }
}

const MARK = "k3:";

/** Both APIs have a field that clients send back unread. Here it holds the reasoning, encoded and not encrypted. */
export const packReasoning = (text: string): string => MARK + Buffer.from(text).toString("base64");

/** Another server's field holds nothing that this model could read. */
export function unpackReasoning(packed = ""): string {
  return packed.startsWith(MARK) ? Buffer.from(packed.slice(MARK.length), "base64").toString() : "";
}
