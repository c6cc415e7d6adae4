// The turns so far, both as messages and as the ids that the model has computed.

import type { ChatRequest, MessageContent, Tokenizer } from "@k3-engine/tokenizer";
import { requestToRender } from "../chat-request.ts";
import type { Chat } from "./generation.ts";

/** What to give to `model.chat(request, { promptIds })`. */
export interface Turn {
  readonly request: ChatRequest;
  readonly promptIds: readonly number[];
}

/** A chat of several turns, none of which is computed twice. */
export class Conversation {
  #request: ChatRequest;
  #computed: readonly (readonly number[])[];

  /**
   * `request` has what holds for every turn: any first messages, tools, the reasoning effort. To resume a conversation,
   * give its `request` and `computed`. Ids that do not spell the messages, such as another model's, are passed over.
   */
  constructor(
    private readonly tokenizer: Tokenizer,
    request: ChatRequest = { messages: [] },
    computed: readonly (readonly number[])[] = [],
  ) {
    this.#request = request;
    this.#computed = computed;
  }

  /** With all messages so far. */
  get request(): ChatRequest {
    return this.#request;
  }

  /** The ids of the last prompt with its reply, and without it for a template that rewrites replies. */
  get computed(): readonly (readonly number[])[] {
    return this.#computed;
  }

  /** The prompt for one more message. Nothing changes until `record`. */
  ask(content: NonNullable<MessageContent>): Turn {
    const request = { ...this.#request, messages: [...this.#request.messages, { role: "user", content } as const] };
    const rendered = this.tokenizer.encodeChat(requestToRender(request));
    for (const start of this.#computed) {
      const promptIds = this.#respell(rendered, start);
      if (promptIds) return { request, promptIds };
    }
    return { request, promptIds: rendered };
  }

  record(
    { request, promptIds: ids }: Turn,
    { message, tokens, finishReason }: Pick<Chat, "message" | "tokens" | "finishReason">,
  ): void {
    this.#request = { ...request, messages: [...request.messages, message] };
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
