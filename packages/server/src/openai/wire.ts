// The JSON of OpenAI's responses and stream chunks.
import type { ChatEvent } from "@k3-engine/moe-runtime";
import type { Tokenizer, ToolCall } from "@k3-engine/tokenizer";
import type { Choice, Scored } from "./choice.ts";
import { chatLogprobs, completionLogprobs } from "./logprobs.ts";
import type { Task } from "./task.ts";

export const DEFAULT_MODEL_NAME = "k3";

export class Wire {
  readonly #created = Math.floor(Date.now() / 1000);

  constructor(
    private readonly task: Task,
    private readonly tokenizer: Tokenizer,
    private readonly names: { readonly id: string; readonly modelName: string },
  ) {}

  response(choices: readonly Choice[]): object {
    const whole = choices.map((choice) => ({
      index: choice.index,
      ...(this.task.chat ? { message: this.#message(choice) } : { text: choice.text.content }),
      logprobs: this.#logprobs(choice.scored.content, choice.scored.reasoning),
      ...this.#ending(choice),
    }));
    return { ...this.#head("chat.completion"), choices: whole, usage: this.#usage(choices) };
  }

  /** A chat's first chunk names the role. */
  opening({ index }: Choice): object[] {
    return this.task.chat ? [this.#chunk({ index, delta: { role: "assistant", content: "" } })] : [];
  }

  /** For the event that the choice has just taken. */
  chunk(choice: Choice, event: ChatEvent): object {
    const { index } = choice;
    if (event.type === "end") {
      return this.#chunk({ index, ...(this.task.chat ? { delta: {} } : { text: "" }), ...this.#ending(choice) });
    }
    if (event.type === "toolCall") {
      const at = choice.toolCalls.length - 1;
      return this.#chunk({ index, delta: { tool_calls: [{ index: at, ...this.#toolCall(index, at, event) }] } });
    }
    const { type, text, positions } = event;
    const scored = choice.scored[type].slice(choice.scored[type].length - positions.length);
    if (type === "reasoning") {
      return this.#chunk({ index, delta: { reasoning_content: text }, logprobs: this.#logprobs([], scored) });
    }
    const body = this.task.chat ? { delta: { content: text } } : { text };
    return this.#chunk({ index, ...body, logprobs: this.#logprobs(scored, []) });
  }

  usageChunk(choices: readonly Choice[]): object {
    return { ...this.#head("chat.completion.chunk"), choices: [], usage: this.#usage(choices) };
  }

  #chunk(choice: object): object {
    return {
      ...this.#head("chat.completion.chunk"),
      choices: [{ logprobs: null, finish_reason: null, ...choice }],
      ...(this.task.streamUsage && { usage: null }),
    };
  }

  /** `cut_by` is k3's own: it tells the user's limit from one that nobody chose. */
  #ending({ end, toolCalls }: Choice): object {
    if (end?.finishReason !== "length") return { finish_reason: toolCalls.length > 0 ? "tool_calls" : "stop" };
    const limit = this.task.isDefaultLimit ? "default" : "max_tokens";
    return { finish_reason: "length", cut_by: end.cutBy === "context" ? "context" : limit };
  }

  #head(chatObject: string): object {
    const [prefix, object] = this.task.chat ? ["chatcmpl", chatObject] : ["cmpl", "text_completion"];
    return { id: `${prefix}-${this.names.id}`, object, created: this.#created, model: this.names.modelName };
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

  #logprobs(content: readonly Scored[], reasoning: readonly Scored[]): object | null {
    if (this.task.alternatives === undefined) return null;
    if (!this.task.chat) return completionLogprobs(content, this.tokenizer);
    return {
      content: chatLogprobs(content, this.tokenizer),
      refusal: null,
      ...(reasoning.length > 0 && { reasoning_content: chatLogprobs(reasoning, this.tokenizer) }),
    };
  }

  /** A prompt counts once, however many choices it has, and is cached only as far as it was for all of them. */
  #usage(choices: readonly Choice[]): object {
    const { prompts, choicesPerPrompt: n } = this.task;
    const sum = (counts: readonly number[]): number => counts.reduce((a, b) => a + b, 0);
    const prompt = sum(prompts.map(({ length }) => length));
    const completion = sum(choices.map(({ draws }) => draws.length));
    const cached = prompts.map((_, at) =>
      Math.min(...choices.slice(at * n, (at + 1) * n).map(({ draws }) => draws[0]?.cachedTokens ?? 0)),
    );
    return {
      prompt_tokens: prompt,
      completion_tokens: completion,
      total_tokens: prompt + completion,
      prompt_tokens_details: { cached_tokens: sum(cached) },
      completion_tokens_details: { reasoning_tokens: sum(choices.map(({ reasoningTokens }) => reasoningTokens)) },
    };
  }
}
