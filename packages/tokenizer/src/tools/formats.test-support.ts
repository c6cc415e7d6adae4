// A small template for each tool format, over a vocabulary that has the formats' markers.
import { hubFile, hubFolder } from "../hub/hub.test-support.ts";
import { loadTokenizer } from "../index.ts";

const MARKERS = [
  ...["<|tool_call|>", "<|python_tag|>", "<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"],
  ...["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", "<|observation|>", "<|user|>", "<|assistant|>"],
  ...["｜DSML｜", "<｜User｜>", "<｜Assistant｜>", "<｜System｜>", "<｜end▁of▁sentence｜>", "<|system|>"],
  ...["<|channel|>", "<|message|>", "<|constrain|>", "<|call|>", "<|return|>"],
];

/** The files that make a tokenizer of the small vocabulary with this template. */
export function filesWith(template: string, eos_token?: string): Record<string, string> {
  const file = JSON.parse(hubFile("split", "tokenizer.json"));
  file.added_tokens.push(...MARKERS.map((content, at) => ({ id: 600 + at, content, special: content.includes("|") })));
  return {
    "tokenizer.json": JSON.stringify(file),
    "tokenizer_config.json": eos_token ? JSON.stringify({ eos_token }) : hubFile("split", "tokenizer_config.json"),
    "chat_template.jinja": template,
  };
}

/** A template whose turns hold `calls` for each of a message's calls. */
export function templateOf(calls: string, head = "", opening = ""): string {
  return (
    `{% if tools %}${head}{{ tools | tojson }}{% endif %}{% for m in messages %}<|start|>{{ m.tool_call_id }}` +
    `{{ m.content if not m.tool_calls }}${calls}<|end|>{% endfor %}{{ '<|start|>${opening}' if add_generation_prompt }}`
  );
}

export const load = (...parts: Parameters<typeof templateOf>) =>
  loadTokenizer(hubFolder("split", filesWith(templateOf(...parts))));

export const each = (text: string) => `{% for c in m.tool_calls %}{% set f = c.function %}${text}{% endfor %}`;
const eachArgument = (text: string) =>
  `{% for k, raw in f.arguments | items %}{% set v = raw | tojson if raw is mapping else raw %}${text}{% endfor %}`;
const section = (start: string, calls: string, end: string) =>
  `{{ '${start}' if m.tool_calls }}${each(calls)}{{ '${end}' if m.tool_calls }}`;

const DSML_ARGUMENT =
  '<｜DSML｜ parameter name="{{ k }}" string="{{ (raw is string) | tojson }}">' +
  "{{ raw if raw is string else raw | tojson }}</｜DSML｜ parameter>\n";
const XML_ARGUMENT = "<parameter={{ k }}>\n{{ v }}\n</parameter>\n";

export const TEMPLATES: Record<string, [calls: string, head?: string]> = {
  granite: ["", "Call with <|tool_call|>."],
  hermes: [each('<tool_call>{"name": "{{ f.name }}", "arguments": {{ f.arguments | tojson }}}</tool_call>')],
  qwen3Coder: [each(`<tool_call>\n<function={{ f.name }}>\n${eachArgument(XML_ARGUMENT)}</function>\n</tool_call>`)],
  glm: [
    each(
      `<tool_call>{{ f.name }}${eachArgument("<arg_key>{{ k }}</arg_key> <arg_value>{{ v }}</arg_value>")}</tool_call>`,
    ),
  ],
  deepseek: [
    section(
      "<｜DSML｜ calls>\n",
      `<｜DSML｜ invoke name="{{ f.name }}">\n${eachArgument(DSML_ARGUMENT)}</｜DSML｜ invoke>\n`,
      "</｜DSML｜ calls>",
    ),
  ],
  kimiK2: [
    section(
      "<|tool_calls_section_begin|>",
      "<|tool_call_begin|>{{ c.id }}<|tool_call_argument_begin|>{{ '' + f.arguments }}<|tool_call_end|>",
      "<|tool_calls_section_end|>",
    ),
  ],
  llama3: [each('{"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}}')],
};

export const HARMONY =
  "{{ tools | tojson if tools }}{% for m in messages %}<|start|>{{ m.role }}<|channel|>final<|message|>{{ m.content }}" +
  `${each("{{ f.arguments | tojson }}<|call|>")}{{ '<|return|>' if loop.last else '<|end|>' }}{% endfor %}` +
  "{{ '<|start|>assistant' if add_generation_prompt }}";
