// One choice of a response: its tokens, and the sum of its events.
import type { ChatEvent, EndEvent } from "@k3-engine/moe-runtime";
import type { StreamDecoder, ToolCall } from "@k3-engine/tokenizer";
import type { Draw, Odds } from "./draw.ts";

export interface Scored extends Odds {
  readonly token: number;
  /** In a completion, the characters that came before it. */
  readonly offset: number;
}

export class Choice {
  readonly text = { reasoning: "", content: "" };
  /** The tokens that spelt each text, if the task asks for log-probabilities. */
  readonly scored = { reasoning: [] as Scored[], content: [] as Scored[] };
  readonly toolCalls: ToolCall[] = [];
  end: EndEvent | undefined;
  /** Those that spelt the reasoning. */
  reasoningTokens = 0;
  #characters = 0;

  constructor(
    readonly index: number,
    readonly draws: Draw[],
    private readonly decoder: StreamDecoder,
  ) {}

  add(event: ChatEvent): void {
    if (event.type === "end") this.end = event;
    else if (event.type === "toolCall") this.toolCalls.push(event);
    else {
      this.text[event.type] += event.text;
      if (event.type === "reasoning") this.reasoningTokens += event.positions.length;
      for (const { token, odds } of event.positions.map((at) => this.draws[at])) {
        if (odds) this.scored[event.type].push({ token, ...odds, offset: this.#offsetOf(token) });
      }
    }
  }

  /** An event may hold the text of many tokens, so their places in it are counted here. */
  #offsetOf(token: number): number {
    const offset = this.#characters;
    this.#characters += [...this.decoder.push(token)].length;
    return offset;
  }
}
