// The JSON of Anthropic's messages, stream events and errors.
import { type Block, BlockFormat, packReasoning } from "../answers/blocks.ts";
import type { Choice } from "../answers/choice.ts";
import { ApiError } from "../answers/errors.ts";
import { isRecord, parsed } from "../answers/json.ts";
import {
  cutBy,
  type PreparedRequest,
  type ResponseFormat,
  type ResponseNames,
  type Usage,
} from "../answers/request.ts";

export class AnthropicFormat extends BlockFormat implements ResponseFormat {
  constructor(
    private readonly request: PreparedRequest,
    private readonly names: ResponseNames,
    private readonly omitsThinking: boolean,
  ) {
    super();
  }

  whole([choice]: readonly Choice[], usage: Usage): object {
    const content = this.blocks.map((block, index) => this.#json(block, index));
    return { ...this.#message(usage), content, ...this.#ending(choice) };
  }

  opening(): object[] {
    const usage = { prompt: this.request.prompts[0].length, cached: 0, reply: 0, reasoning: 0 };
    return [{ type: "message_start", message: this.#message(usage) }];
  }

  closing(usage: Usage, [choice]: readonly Choice[]): object[] {
    return [{ type: "message_delta", delta: this.#ending(choice), usage: usageOf(usage) }, { type: "message_stop" }];
  }

  protected open(block: Block, index: number): object[] {
    const empty = block.type === "toolCall" ? { ...block, arguments: "{}" } : { ...block, text: "" };
    const content_block = { ...this.#json(empty, index), ...(block.type === "reasoning" && { signature: "" }) };
    return [{ type: "content_block_start", index, content_block }];
  }

  protected extend(added: Block, index: number): object[] {
    if (added.type === "toolCall") return [delta(index, "input_json", { partial_json: added.arguments })];
    if (added.type === "content") return [delta(index, "text", { text: added.text })];
    return this.omitsThinking ? [] : [delta(index, "thinking", { thinking: added.text })];
  }

  protected close(block: Block, index: number): object[] {
    const signing = block.type === "reasoning" ? [delta(index, "signature", this.#signature(block.text))] : [];
    return [...signing, { type: "content_block_stop", index }];
  }

  #json(block: Block, index: number): object {
    if (block.type === "toolCall") {
      const input = parsed(block.arguments);
      if (!isRecord(input))
        throw new ApiError(
          422,
          "Expected a JSON object as the tool's input, and the model wrote other text. Ask again.",
        );
      const id = `toolu_${this.names.id}_${index}`;
      return { type: "tool_use", id, name: block.name, input, caller: { type: "direct" } };
    }
    const { type, text } = block;
    if (type === "content") return { type: "text", text, citations: null };
    return { type: "thinking", thinking: this.omitsThinking ? "" : text, ...this.#signature(text) };
  }

  #signature(reasoning: string): object {
    return { signature: packReasoning(this.omitsThinking ? reasoning : "") };
  }

  #message(usage: Usage): object {
    const { id, modelName: model, fingerprint: system_fingerprint } = this.names;
    const unfinished = { content: [], stop_reason: null, stop_sequence: null, stop_details: null, container: null };
    const head = { id: `msg_${id}`, type: "message", role: "assistant", model, system_fingerprint };
    return { ...head, ...unfinished, usage: usageOf(usage) };
  }

  #ending({ end, toolCalls }: Choice): object {
    const cut_by = cutBy(this.request, end);
    const stopped = toolCalls.length > 0 ? "tool_use" : end?.stopString ? "stop_sequence" : "end_turn";
    const stop_reason = cut_by === "context" ? "model_context_window_exceeded" : cut_by ? "max_tokens" : stopped;
    return { stop_reason, stop_sequence: end?.stopString ?? null, stop_details: null, container: null, cut_by };
  }
}

function delta(index: number, kind: string, fields: object): object {
  return { type: "content_block_delta", index, delta: { type: `${kind}_delta`, ...fields } };
}

/** Unlike OpenAI's count, `input_tokens` leaves the cached ones out. */
function usageOf({ prompt, cached, reply, reasoning }: Usage): object {
  return {
    input_tokens: prompt - cached,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: 0,
    output_tokens: reply,
    output_tokens_details: { thinking_tokens: reasoning },
  };
}

const ERROR_TYPES: Readonly<Record<number, string>> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
};

export function anthropicError({ status, message }: ApiError): object {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");
  return { type: "error", error: { type, message }, request_id: null };
}
