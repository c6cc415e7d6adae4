// From Anthropic's request to the chat completion that asks for the same.
import { z } from "zod";
import { unpackReasoning } from "../answers/blocks.ts";
import {
  anyObject,
  fields,
  flag,
  listOf,
  MAX_STOPS,
  MAX_TEXT_LENGTH,
  oneOf,
  readFields,
  tagged,
  text,
  textOrList,
  whole,
} from "../answers/fields.ts";
import { SHARED_PARAMETERS, type Translation } from "../answers/request.ts";
import { AnthropicFormat } from "./format.ts";

/** Every prefix is cached, so a mark of what to cache asks for nothing new. */
const CACHING = "cache_control";

const textPart = (text: string): object => ({ type: "text", text });
const blocksOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> => textOrList(item, textPart);
/** The SDK's replies have `citations` and `parsed_output`, and come back as they were. */
const textBlock = fields({ text }, CACHING, "citations", "parsed_output").transform((block) => textPart(block.text));
const onlyText = blocksOf(tagged("type", { text: textBlock }));

const dataUrl = fields({ media_type: text, data: text }).transform(
  ({ media_type, data }) => `data:${media_type};base64,${data}`,
);
const image = fields({ source: tagged("type", { base64: dataUrl }) }, CACHING).transform(({ source }) => ({
  type: "image_url",
  image_url: { url: source },
}));
const document = fields(
  {
    source: tagged("type", {
      base64: dataUrl.transform((file_data) => [{ type: "file", file: { file_data } }]),
      text: fields({ data: text }, "media_type").transform(({ data }) => [textPart(data)]),
      content: fields({ content: blocksOf(tagged("type", { text: textBlock, image })) }).transform(
        ({ content }) => content,
      ),
    }),
    title: text.optional(),
    context: text.optional(),
    citations: fields({ enabled: z.literal(false, "false").optional() }).optional(),
  },
  CACHING,
).transform(({ source, title, context }) => [
  ...[title, context].flatMap((line) => (line ? textPart(`${line}\n`) : [])),
  ...source,
  textPart("\n\n"),
]);
const PARTS = { text: textBlock, image, document };

const toolResult = fields(
  { tool_use_id: text, content: blocksOf(tagged("type", PARTS)).default([]), is_error: flag.optional() },
  CACHING,
).transform(({ tool_use_id, content, is_error }) => ({
  role: "tool",
  tool_call_id: tool_use_id,
  content: [...(is_error ? [textPart("Error: ")] : []), ...content.flat()],
}));

/** Each tool result is a message of its own, before the rest of the user's turn. */
const userTurn = fields({ content: blocksOf(tagged("type", { ...PARTS, tool_result: toolResult })) }).transform(
  (turn) => {
    const blocks = turn.content.flat();
    const [results, content] = [blocks.filter((one) => "role" in one), blocks.filter((one) => !("role" in one))];
    return content.length > 0 || results.length === 0 ? [...results, { role: "user", content }] : results;
  },
);

const thinkingBlock = fields({ thinking: text, signature: text.optional() }).transform((block) => ({
  reasoning: block.thinking || unpackReasoning(block.signature),
}));
const toolUse = fields({ id: text, name: text, input: anyObject }, CACHING, "caller").transform(
  ({ id, name, input }) => ({ call: { id, type: "function", function: { name, arguments: input } } }),
);
const assistantTurn = fields({
  content: blocksOf(tagged("type", { text: textBlock, thinking: thinkingBlock, tool_use: toolUse })),
}).transform(({ content }) => ({
  role: "assistant",
  content: content.filter((block) => "text" in block),
  reasoning_content: content.map((block) => ("reasoning" in block ? block.reasoning : "")).join("") || undefined,
  tool_calls: content.flatMap((block) => ("call" in block ? block.call : [])),
}));
const systemTurn = fields({ content: onlyText }).transform(({ content }) => ({ role: "system", content }));

const tool = fields(
  { name: text, description: text.optional(), input_schema: anyObject, strict: flag.default(false) },
  CACHING,
  "eager_input_streaming",
).transform(({ name, description, input_schema: parameters, strict }) => ({
  type: "function",
  function: { name, ...(description !== undefined && { description }), parameters, strict },
}));

const serial = { disable_parallel_tool_use: flag.optional() };
const choosing = (choice: string) => fields(serial).transform((rest) => ({ ...rest, choice }));
const toolChoice = tagged("type", {
  auto: choosing("auto"),
  any: choosing("required"),
  none: choosing("none"),
  tool: fields({ ...serial, name: text }).transform(({ name, ...rest }) => ({
    ...rest,
    choice: { type: "function", function: { name } },
  })),
});

const display = oneOf("summarized", "omitted").optional();
const thinking = tagged("type", {
  enabled: fields({ budget_tokens: whole(0), display }),
  adaptive: fields({ display }),
  disabled: fields({}).transform(() => false as const),
}) as z.ZodType<false | { budget_tokens?: number; display?: string }>;

const STOPS = `a list of at most ${MAX_STOPS} strings, of up to ${MAX_TEXT_LENGTH} characters`;
const request = fields(
  {
    ...SHARED_PARAMETERS,
    max_tokens: whole(0),
    system: onlyText.default([]),
    messages: listOf(tagged("role", { user: userTurn, assistant: assistantTurn, system: systemTurn })).refine(
      (turns) => turns.length > 0 && !("tool_calls" in turns[turns.length - 1]),
      "a list that ends with the user's turn, since a reply cannot be prefilled",
    ),
    stop_sequences: listOf(text)
      .refine((stops) => stops.length <= MAX_STOPS && stops.every(({ length }) => length <= MAX_TEXT_LENGTH), STOPS)
      .optional(),
    tools: listOf(tagged("type", { custom: tool }, "custom")).optional(),
    tool_choice: toolChoice.optional(),
    thinking: thinking.optional(),
    output_config: fields({
      effort: oneOf("low", "medium", "high", "xhigh", "max").optional(),
      format: tagged("type", { json_schema: fields({ schema: anyObject }) }).optional(),
    }).default({}),
  },
  ...["model", "metadata", CACHING, "service_tier", "speed", "inference_geo", "user_profile_id", "workspace_id"],
);

export function translateMessages(body: unknown): Translation {
  const { system, messages, stop_sequences, tool_choice, thinking, output_config, ...same } = readFields(request, body);
  const { effort, format } = output_config;
  // Programs that ask for no thinking expect their text in the first block, and set a limit for that alone.
  const thinks = thinking === undefined ? effort !== undefined : thinking !== false;
  const { budget_tokens, display } = thinking || {};
  return {
    chat: {
      ...same,
      messages: [...(system.length > 0 ? [{ role: "system", content: system }] : []), ...messages.flat()],
      stop: stop_sequences,
      tool_choice: tool_choice?.choice,
      parallel_tool_calls: tool_choice?.disable_parallel_tool_use ? false : undefined,
      thinking: thinks,
      reasoning_effort: thinks ? effort : undefined,
      reasoning_tokens: budget_tokens,
      response_format: format && { type: "json_schema", json_schema: format },
    },
    format: (prepared, names) => new AnthropicFormat(prepared, names, display === "omitted"),
  };
}
