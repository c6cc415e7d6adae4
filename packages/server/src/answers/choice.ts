// One choice of a response: its tokens, and the sum of its events.
import type { ChatEvent, EndEvent, TextEvent } from "@k3-engine/moe-runtime";
import type { StreamDecoder, Tokenizer, ToolCall } from "@k3-engine/tokenizer";
import type { Echo } from "./echo.ts";
import type { Logprobs, SavedToken } from "./saved-token.ts";

export interface ScoredToken extends Logprobs {
  readonly token: number;
  /** In a completion, the characters that came before it. */
  readonly offset: number;
}

export class Choice {
  readonly tokens: SavedToken[];
  readonly text = { reasoning: "", content: "" };
  /** The tokens that spelt each text, if the request asks for log-probabilities. */
  readonly scored = { reasoning: [] as ScoredToken[], content: [] as ScoredToken[] };
  readonly toolCalls: ToolCall[] = [];
  echo: Echo | undefined;
  end: EndEvent | undefined;
  reasoningTokens = 0;
  /** Only counts characters, since an event may hold the text of many tokens. */
  readonly #decoder: StreamDecoder;
  #offset = 0;

  constructor(
    readonly index: number,
    earlier: readonly SavedToken[],
    tokenizer: Tokenizer,
  ) {
    this.tokens = earlier.filter(({ choice }) => choice === index);
    this.#decoder = tokenizer.decoder({ continuation: true });
  }

  /** For the event that it has just taken. */
  scoredBy({ type, positions }: TextEvent): ScoredToken[] {
    return this.scored[type].slice(this.scored[type].length - positions.length);
  }

  add(event: ChatEvent): void {
    if (event.type === "end") this.end = event;
    else if (event.type === "toolCall") this.toolCalls.push(event);
    else {
      this.text[event.type] += event.text;
      if (event.type === "reasoning") this.reasoningTokens += event.positions.length;
      for (const { token, odds } of event.positions.map((at) => this.tokens[at])) {
        if (!odds) continue;
        this.scored[event.type].push({ token, ...odds, offset: this.#offset });
        this.#offset += [...this.#decoder.push(token)].length;
      }
    }
  }
}
