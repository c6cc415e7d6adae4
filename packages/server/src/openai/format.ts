// The JSON of OpenAI's responses and stream chunks.
import type { ChatEvent } from "@k3-engine/moe-runtime";
import type { Tokenizer, ToolCall } from "@k3-engine/tokenizer";
import type { Choice, ScoredToken } from "../answers/choice.ts";
import {
  cutBy,
  type PreparedRequest,
  type ResponseFormat,
  type ResponseNames,
  type Usage,
} from "../answers/request.ts";
import { chatLogprobs, completionLogprobs } from "./logprobs.ts";

export class OpenAiFormat implements ResponseFormat {
  readonly #created = Math.floor(Date.now() / 1000);

  constructor(
    private readonly request: Omit<PreparedRequest, "format">,
    private readonly streamsUsage: boolean,
    private readonly names: ResponseNames,
    private readonly tokenizer: Tokenizer,
  ) {}

  whole(choices: readonly Choice[], usage: Usage): object {
    const whole = choices.map((choice) => ({
      index: choice.index,
      ...(this.request.chat
        ? { message: this.#message(choice) }
        : { text: (choice.echo?.text ?? "") + choice.text.content }),
      logprobs: this.#logprobs(choice, choice.scored.content, choice.scored.reasoning, true),
      ...this.#ending(choice),
    }));
    return { ...this.#head("chat.completion"), choices: whole, usage: usageOf(usage) };
  }

  /** A chat's first chunk names the role, and a completion's has the prompt that it echoes. */
  opening(choice: Choice): object[] {
    const { index, echo } = choice;
    if (echo) return [this.#chunk({ index, text: echo.text, logprobs: this.#logprobs(choice, [], [], true) })];
    return this.request.chat ? [this.#chunk({ index, delta: { role: "assistant", content: "" } })] : [];
  }

  chunks(choice: Choice, event: ChatEvent): object[] {
    return [this.#chunk({ index: choice.index, ...this.#delta(choice, event) })];
  }

  closing(usage: Usage): object[] {
    return this.streamsUsage ? [{ ...this.#head("chat.completion.chunk"), choices: [], usage: usageOf(usage) }] : [];
  }

  #delta(choice: Choice, event: ChatEvent): object {
    if (event.type === "end") return { ...(this.request.chat ? { delta: {} } : { text: "" }), ...this.#ending(choice) };
    if (event.type === "toolCall") {
      const index = choice.toolCalls.length - 1;
      return { delta: { tool_calls: [{ index, ...this.#toolCall(choice.index, index, event) }] } };
    }
    const { type, text } = event;
    const scored = choice.scoredBy(event);
    if (type === "reasoning")
      return { delta: { reasoning_content: text }, logprobs: this.#logprobs(choice, [], scored) };
    return {
      ...(this.request.chat ? { delta: { content: text } } : { text }),
      logprobs: this.#logprobs(choice, scored, []),
    };
  }

  #chunk(choice: object): object {
    return {
      ...this.#head("chat.completion.chunk"),
      choices: [{ logprobs: null, finish_reason: null, ...choice }],
      ...(this.streamsUsage && { usage: null }),
    };
  }

  #ending({ end, toolCalls }: Choice): object {
    if (end?.finishReason !== "length") return { finish_reason: toolCalls.length > 0 ? "tool_calls" : "stop" };
    return { finish_reason: "length", cut_by: cutBy(this.request, end) };
  }

  #head(chatObject: string): object {
    const [prefix, object] = this.request.chat ? ["chatcmpl", chatObject] : ["cmpl", "text_completion"];
    const { id, modelName, fingerprint } = this.names;
    return { id: `${prefix}-${id}`, object, created: this.#created, model: modelName, system_fingerprint: fingerprint };
  }

  #message({ index, text: { reasoning, content }, toolCalls }: Choice): object {
    return {
      role: "assistant",
      content: content || (toolCalls.length > 0 ? null : ""),
      refusal: null,
      ...(reasoning && { reasoning_content: reasoning }),
      ...(toolCalls.length > 0 && { tool_calls: toolCalls.map((call, at) => this.#toolCall(index, at, call)) }),
    };
  }

  #toolCall(choice: number, at: number, call: ToolCall): object {
    const id = `call_${this.names.id}_${choice}_${at}`;
    return { id, type: "function", function: { name: call.name, arguments: call.arguments } };
  }

  #logprobs(
    { echo }: Choice,
    content: readonly ScoredToken[],
    reasoning: readonly ScoredToken[],
    fromStart = false,
  ): object | null {
    if (this.request.topLogprobs === undefined) return null;
    if (!this.request.chat) {
      const own = content.map(({ token, offset, ...odds }) => ({ token, offset: offset + (echo?.length ?? 0), odds }));
      return completionLogprobs([...(fromStart && echo ? echo.tokens : []), ...own], this.tokenizer);
    }
    return {
      content: chatLogprobs(content, this.tokenizer),
      refusal: null,
      ...(reasoning.length > 0 && { reasoning_content: chatLogprobs(reasoning, this.tokenizer) }),
    };
  }
}

function usageOf({ prompt, cached, reply, reasoning }: Usage): object {
  return {
    prompt_tokens: prompt,
    completion_tokens: reply,
    total_tokens: prompt + reply,
    prompt_tokens_details: { cached_tokens: cached },
    completion_tokens_details: { reasoning_tokens: reasoning },
  };
}
