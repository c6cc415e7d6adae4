// The turns so far, both as messages and as the ids that the model has computed.

import type { Chat } from "@k3-engine/moe-runtime";
import type { ChatMessage, ChatRequest, Tokenizer } from "@k3-engine/tokenizer";
import type { Effort } from "../flags/reply.ts";

export interface Turn {
  readonly request: ChatRequest;
  readonly ids: readonly number[];
}

export class Conversation {
  #messages: readonly ChatMessage[];
  /** The last prompt with its reply, and without it for a template that rewrites replies. */
  #computed: (readonly number[])[] = [];

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly settings: { readonly system?: string; readonly effort?: Effort },
  ) {
    this.#messages = settings.system === undefined ? [] : [{ role: "system", content: settings.system }];
  }

  /** The prompt for one more message. Nothing changes until `record`. */
  ask(content: string): Turn {
    const messages = [...this.#messages, { role: "user", content } as const];
    const request = { messages, reasoning_effort: this.settings.effort };
    const rendered = this.tokenizer.encodeChat(request);
    for (const start of this.#computed) {
      const ids = this.#respell(rendered, start);
      if (ids) return { request, ids };
    }
    return { request, ids: rendered };
  }

  record(
    { request, ids }: Turn,
    { message, tokens, finishReason }: Pick<Chat, "message" | "tokens" | "finishReason">,
  ): void {
    this.#messages = [...request.messages, message];
    this.#computed = [[...ids, ...(finishReason === "stop" ? tokens.slice(0, -1) : tokens)], ids];
  }

  /**
   * `rendered`, beginning with the ids of `start`, if that leaves its text the same. A model does not always split its
   * words as the encoder does, and with recurrent state one other id would have the whole reply computed again.
   */
  #respell(rendered: readonly number[], start: readonly number[]): number[] | undefined {
    const { tokenizer } = this;
    const textOf = (ids: readonly number[]): string =>
      tokenizer.decode(ids.filter((id) => id < tokenizer.vocabularySize));
    const decoder = tokenizer.decoder();
    let at = 0;
    for (let missing = textOf(start).length; missing > 0 && at < rendered.length; ) {
      missing -= decoder.push(rendered[at++]).length;
    }
    const ids = [...start, ...rendered.slice(at)];
    return textOf(ids) === textOf(rendered) ? ids : undefined;
  }
}
