// From a request of OpenAI's Responses API to the chat completion that asks for the same.
import { z } from "zod";
import { unpackReasoning } from "../answers/blocks.ts";
import {
  anyObject,
  fields,
  flag,
  listOf,
  oneOf,
  readFields,
  tagged,
  text,
  textOrList,
  whole,
} from "../answers/fields.ts";
import { SHARED_PARAMETERS, type Translation } from "../answers/request.ts";
import { ResponsesFormat } from "./format.ts";

/** Every prefix is cached, so a mark of what to cache asks for nothing new. */
const CACHING = "prompt_cache_breakpoint";
/** An earlier output has these, with the `parsed` fields that the clients add, and comes back as it was. */
const OF_OUTPUT = ["id", "status", "phase", "annotations", "logprobs", "parsed", "parsed_arguments"];

/** Goes into the translation unchanged, and is checked there. */
const same = z.unknown().optional();
const textPart = fields({ text }, CACHING, ...OF_OUTPUT).transform(({ text }) => ({ type: "text", text }));
const content = textOrList(
  tagged("type", {
    input_text: textPart,
    output_text: textPart,
    input_image: fields({ image_url: text, detail: same, max_side: same }, CACHING).transform(
      ({ image_url: url, ...rest }) => ({
        type: "image_url",
        image_url: { url, ...rest },
      }),
    ),
    input_file: fields(
      { file_data: text, filename: same, detail: same, max_side: same, pdf_pages: same },
      CACHING,
    ).transform((file) => ({ type: "file", file })),
  }),
  (text) => ({ type: "input_text", text }),
);

interface Message {
  readonly role: string;
  content?: object[];
  reasoning_content?: string;
  tool_calls?: object[];
}

const joined = listOf(fields({ text }, "type")).transform((parts) => parts.map(({ text }) => text).join("\n\n"));
const item: z.ZodType<Message> = tagged(
  "type",
  {
    message: fields({ role: oneOf("user", "assistant", "system", "developer"), content }, ...OF_OUTPUT),
    reasoning: fields(
      { summary: joined.optional(), content: joined.optional(), encrypted_content: text.optional() },
      ...OF_OUTPUT,
    ).transform(({ summary, content, encrypted_content }) => ({
      role: "assistant",
      reasoning_content: content || unpackReasoning(encrypted_content) || summary,
    })),
    function_call: fields({ call_id: text, name: text, arguments: text }, ...OF_OUTPUT).transform(
      ({ call_id, ...call }) => ({
        role: "assistant",
        tool_calls: [{ id: call_id, type: "function", function: call }],
      }),
    ),
    function_call_output: fields({ call_id: text, output: content, name: text.optional() }, ...OF_OUTPUT).transform(
      ({ call_id, output, name }) => ({ role: "tool", tool_call_id: call_id, content: output, name }),
    ),
  },
  "message",
);

/** An assistant's reasoning, text and calls are items of their own here, and one message in a chat. */
function messagesOf(items: readonly Message[]): Message[] {
  const messages: Message[] = [];
  for (const item of items) {
    const last = messages.at(-1);
    if (item.role !== "assistant" || last?.role !== "assistant" || (item.content && last.content)) messages.push(item);
    else {
      last.content ??= item.content;
      if (item.reasoning_content) last.reasoning_content = (last.reasoning_content ?? "") + item.reasoning_content;
      if (item.tool_calls) last.tool_calls ??= [];
      last.tool_calls?.push(...(item.tool_calls ?? []));
    }
  }
  return messages;
}

const described = { name: text, description: text.optional() };
const asFunction = (fields: object): object => ({ type: "function", function: fields });
const tool = fields({ ...described, parameters: anyObject.optional(), strict: flag.default(false) }).transform(
  asFunction,
);
const toolChoice = z.preprocess(
  (choice) => (typeof choice === "string" ? { type: choice } : choice),
  tagged("type", {
    ...Object.fromEntries(["auto", "none", "required"].map((mode) => [mode, fields({}).transform(() => mode)])),
    function: fields({ name: text }).transform(asFunction),
  }),
);
const format = tagged("type", {
  text: fields({}).transform(() => undefined),
  json_object: fields({}).transform(() => ({ type: "json_object" })),
  json_schema: fields({ ...described, schema: anyObject, strict: flag.optional() }).transform((json_schema) => ({
    type: "json_schema",
    json_schema,
  })),
});

const [ENCRYPTED, LOGPROBS] = ["reasoning.encrypted_content", "message.output_text.logprobs"];
const summary = oneOf("auto", "concise", "detailed").optional();
const request = fields(
  {
    ...SHARED_PARAMETERS,
    instructions: text.optional(),
    input: textOrList(item, (content) => ({ role: "user", content })),
    max_output_tokens: whole(0).optional(),
    tools: listOf(tagged("type", { function: tool })).optional(),
    tool_choice: toolChoice.optional(),
    text: fields({ format: format.optional(), verbosity: oneOf("medium").optional() }).default({}),
    reasoning: fields({
      effort: oneOf("none", "minimal", "low", "medium", "high", "xhigh", "max").optional(),
      summary,
      generate_summary: summary,
      context: oneOf("auto").optional(),
      mode: oneOf("standard").optional(),
    }).default({}),
    // The other values name outputs of OpenAI's own tools, which never occur.
    include: listOf(text).default([]),
    truncation: oneOf("disabled").optional(),
    background: z.literal(false, "false (for work in the background, use /v1/batches)").optional(),
    store: flag.optional(),
    top_logprobs: same,
    reasoning_tokens: same,
    parallel_tool_calls: same,
    stream_options: same,
    prompt_cache_retention: same,
    prompt_cache_options: same,
  },
  ...["model", "metadata", "user", "safety_identifier", "service_tier", "prompt_cache_key", "max_tool_calls"],
);

/** References to earlier responses must have been replaced with their items. */
export function translateResponse(body: unknown): Translation {
  const { instructions, input, max_output_tokens, text, reasoning, include, ...rest } = readFields(request, body);
  const { truncation: _truncation, background: _background, ...same } = rest;
  const shown = {
    asSummary: (reasoning.summary ?? reasoning.generate_summary) !== undefined,
    isPacked: include.includes(ENCRYPTED),
  };
  return {
    chat: {
      ...same,
      messages: [...(instructions ? [{ role: "system", content: instructions }] : []), ...messagesOf(input)],
      max_tokens: max_output_tokens,
      response_format: text.format,
      reasoning_effort: reasoning.effort,
      logprobs: include.includes(LOGPROBS) || Boolean(same.top_logprobs),
    },
    format: (prepared, names, tokenizer) =>
      new ResponsesFormat(prepared, names, tokenizer, body as Record<string, unknown>, shown),
  };
}
