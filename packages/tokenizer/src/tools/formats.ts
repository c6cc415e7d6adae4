// How each family of models writes a tool call. An entry is only text with slots, so that a reader, a writer and a
// grammar can all follow from it.

export interface ToolFormat {
  /** The tags that open a call, the usual one first. An empty one means that the whole reply may be a call. */
  readonly start: readonly string[];
  /**
   * What follows, with the slots `{name}`, `{arguments}` and `{index}`, which counts a chat's calls from 0. A body that
   * is JSON is read in any order and spacing.
   */
  readonly body: string;
  /** Without it, the call runs to the end of the reply. */
  readonly end?: string;
  /**
   * `{arguments}` is this for each `{key}` and `{value}`, instead of a JSON object. A string's value is not quoted,
   * so unless `{type}` or `{isString}` tells, its type comes from the tool's schema.
   */
  readonly argument?: string;
  /** The tags hold a JSON list of bodies, one for each call. */
  readonly isList?: boolean;
  /** Tags around all the calls of a reply. */
  readonly section?: readonly [string, string];
  /** The template names a call by its id, which must look like this. */
  readonly id?: string;
  /** Markers that end a reply, beside those that the model's files name. */
  readonly stops?: readonly string[];
  /** Escapes a name or a key. Without it, tags take only plain ones. */
  quote?(text: string): string;
}

const JSON_CALL = '{"name": "{name}", "arguments": {arguments}}';

export const TOOL_FORMATS: Record<string, ToolFormat> = {
  granite: { start: ["<|tool_call|>", "<tool_call>"], body: JSON_CALL, isList: true },
  hermes: { start: ["<tool_call>"], body: `\n${JSON_CALL}\n`, end: "</tool_call>" },
  qwen3Coder: {
    start: ["<tool_call>"],
    body: "\n<function={name}>\n{arguments}</function>\n",
    argument: "<parameter={key}>\n{value}\n</parameter>\n",
    end: "</tool_call>",
  },
  glm: {
    start: ["<tool_call>"],
    body: "{name}{arguments}",
    argument: "<arg_key>{key}</arg_key><arg_value>{value}</arg_value>",
    end: "</tool_call>",
    stops: ["<|observation|>", "<|user|>"],
  },
  deepseek: {
    section: ["<｜DSML｜ calls>", "</｜DSML｜ calls>"],
    start: ["<｜DSML｜ invoke"],
    body: ' name="{name}">\n{arguments}',
    argument: '<｜DSML｜ parameter name="{key}" string="{isString}">{value}</｜DSML｜ parameter>\n',
    end: "</｜DSML｜ invoke>",
  },
  kimiK2: {
    section: ["<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"],
    start: ["<|tool_call_begin|>"],
    body: "functions.{name}:{index}<|tool_call_argument_begin|>{arguments}",
    end: "<|tool_call_end|>",
    id: "functions.{name}:{index}",
  },
  llama3: { start: ["", "<|python_tag|>"], body: '{"name": "{name}", "parameters": {arguments}}' },
};

/** The member that holds the arguments, in a format whose body is JSON. */
export function jsonKeyOf(format: ToolFormat): string | undefined {
  return /"(\w+)": \{arguments\}/.exec(format.body)?.[1];
}

/** The tag that ends an argument's value. */
export function valueEndOf(format: ToolFormat): string | undefined {
  return format.argument?.split("{value}")[1].trim();
}

export function fill(pattern: string, slots: Record<string, string | number>): string {
  return pattern.replace(/\{(\w+)\}/g, (_, slot) => String(slots[slot]));
}

/** For a format with JSON arguments, as `Reply.toolCalls` has them. */
export function writeCalls(format: ToolFormat, calls: readonly { name: string; arguments: string }[]): string {
  const bodies = calls.map((call) => fill(format.body, { ...call, name: JSON.stringify(call.name).slice(1, -1) }));
  const blocks = format.isList ? [`[${bodies.join(", ")}]`] : bodies;
  return blocks.map((block) => format.start[0] + block + (format.end ?? "")).join("\n");
}
