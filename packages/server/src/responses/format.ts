// The JSON of the Responses API's answers and stream events.
import type { Tokenizer } from "@k3-engine/tokenizer";
import { type Block, BlockFormat, packReasoning, type TextBlock } from "../answers/blocks.ts";
import type { Choice } from "../answers/choice.ts";
import {
  cutBy,
  type PreparedRequest,
  type ResponseFormat,
  type ResponseNames,
  type Usage,
} from "../answers/request.ts";
import { chatLogprobs } from "../openai/logprobs.ts";

/** A response repeats these fields of its request, or else has these values. */
const REPEATED = {
  instructions: null,
  max_output_tokens: null,
  metadata: {},
  parallel_tool_calls: true,
  reasoning: null,
  temperature: null,
  text: { format: { type: "text" } },
  tool_choice: "auto",
  tools: [],
  top_p: null,
  truncation: "disabled",
};

/** For each type of part: the item's field that holds it, and the names of its own events and of its text's. */
const PARTS = {
  output_text: { field: "content", part: "content_part", text: "output_text" },
  reasoning_text: { field: "content", part: "content_part", text: "reasoning_text" },
  summary_text: { field: "summary", part: "reasoning_summary_part", text: "reasoning_summary_text" },
} as const;

const ID_PREFIXES = { reasoning: "rs", content: "msg", toolCall: "fc" };

export class ResponsesFormat extends BlockFormat implements ResponseFormat {
  readonly #created = Math.floor(Date.now() / 1000);
  readonly #items: object[] = [];

  constructor(
    private readonly request: PreparedRequest,
    private readonly names: ResponseNames,
    private readonly tokenizer: Tokenizer,
    private readonly body: Record<string, unknown>,
    private readonly reasoning: { readonly asSummary: boolean; readonly isPacked: boolean },
  ) {
    super();
  }

  whole([{ end }]: readonly Choice[], usage: Usage): { status: string } {
    const cut_by = cutBy(this.request, end);
    const incomplete = { status: "incomplete", incomplete_details: { reason: "max_output_tokens" }, cut_by };
    const finished = { output: this.#items, usage: responsesUsage(usage) };
    return { ...this.#response(), ...finished, ...(cut_by ? incomplete : { status: "completed" }) };
  }

  opening(): object[] {
    return ["created", "in_progress"].map((name) => event(name, { response: this.#response() }));
  }

  closing(usage: Usage, choices: readonly Choice[]): object[] {
    const response = this.whole(choices, usage);
    return [event(response.status, { response })];
  }

  protected open(block: Block, index: number): object[] {
    const item = { ...this.#item(block, index), status: "in_progress" };
    const added = event("output_item.added", { output_index: index, item });
    if (block.type === "toolCall") return [added];
    const part = this.#part({ ...block, text: "", scored: [] });
    return [added, event(`${PARTS[part.type].part}.added`, { ...this.#place(block, index), part })];
  }

  protected extend(added: Block, index: number): object[] {
    const place = this.#place(added, index);
    if (added.type === "toolCall")
      return [event("function_call_arguments.delta", { ...place, delta: added.arguments })];
    const { type, text, logprobs } = this.#part(added);
    return [event(`${PARTS[type].text}.delta`, { ...place, delta: text, logprobs })];
  }

  protected close(block: Block, index: number, isCut: boolean): object[] {
    const place = this.#place(block, index);
    const done = (fields: object): object => {
      this.#items.push({ ...this.#item(block, index), status: "completed", ...fields });
      return event("output_item.done", { output_index: index, item: this.#items[index] });
    };
    if (block.type === "toolCall") {
      const call = { name: block.name, arguments: block.arguments };
      return [event("function_call_arguments.done", { ...place, ...call }), done(call)];
    }
    const part = this.#part(block);
    const names = PARTS[part.type];
    const isPacked = block.type === "reasoning" && this.reasoning.isPacked;
    return [
      event(`${names.text}.done`, { ...place, text: part.text, logprobs: part.logprobs }),
      event(`${names.part}.done`, { ...place, part }),
      done({
        [names.field]: [part],
        ...(isCut && { status: "incomplete" }),
        ...(isPacked && { encrypted_content: packReasoning(block.text) }),
      }),
    ];
  }

  #id({ type }: Block, index: number): string {
    return `${ID_PREFIXES[type]}_${this.names.id}_${index}`;
  }

  /** Without its text or arguments. */
  #item(block: Block, index: number): object {
    const id = this.#id(block, index);
    if (block.type === "toolCall") {
      return { id, type: "function_call", call_id: `call_${this.names.id}_${index}`, name: block.name, arguments: "" };
    }
    const own = block.type === "content" ? { type: "message", role: "assistant" } : { type: "reasoning", summary: [] };
    return { id, ...own, content: [] };
  }

  #partType({ type }: TextBlock): keyof typeof PARTS {
    return type === "content" ? "output_text" : this.reasoning.asSummary ? "summary_text" : "reasoning_text";
  }

  #part(block: TextBlock): { type: keyof typeof PARTS; text: string; logprobs?: object[] } {
    const ofContent = block.type === "content" && {
      annotations: [],
      logprobs: chatLogprobs(block.scored, this.tokenizer),
    };
    return { type: this.#partType(block), text: block.text, ...ofContent };
  }

  #place(block: Block, index: number): object {
    const inItem = block.type !== "toolCall" && { [`${PARTS[this.#partType(block)].field}_index`]: 0 };
    return { item_id: this.#id(block, index), output_index: index, ...inItem };
  }

  #response(): object {
    const { id, modelName: model, fingerprint: system_fingerprint } = this.names;
    return {
      ...{ id: `resp_${id}`, object: "response", created_at: this.#created, model, system_fingerprint },
      ...{ status: "in_progress", error: null, incomplete_details: null, output: [] },
      ...Object.fromEntries(Object.entries(REPEATED).map(([name, value]) => [name, this.body[name] ?? value])),
    };
  }
}

function event(name: string, fields: object): object {
  return { type: `response.${name}`, ...fields };
}

export function responsesUsage({ prompt, cached, reply, reasoning }: Usage): object {
  return {
    input_tokens: prompt,
    input_tokens_details: { cached_tokens: cached, cache_write_tokens: 0 },
    output_tokens: reply,
    output_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: prompt + reply,
  };
}
