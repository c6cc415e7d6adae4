// Turns a request into a template's variables, and refuses whatever the template would leave out without a word.
import { type ChatMessage, type ChatRequest, isThinking, nearestEffort } from "../chat-request.ts";
import { preview } from "../json.ts";
import { dictOf, dumps, readMembers } from "../python/json.ts";
import { fromJs, type Value } from "../python/values.ts";
import { harmonyMessages, harmonyTool } from "./harmony.ts";
import { type Message, withModelIds, withResultsInOrder } from "./past-calls.ts";
import { effortsOf, isHarmony, readsSchema, type ToolUse } from "./probes.ts";
import { withResponseFormat } from "./response-format.ts";
import type { ChatTemplate } from "./template.ts";

export type Variables = {
  messages: readonly Message[];
  tools: Value;
  documents: null;
  add_generation_prompt: boolean;
  enable_thinking?: boolean;
  reasoning_effort?: string;
};

/** An absent field is undefined, not null, since templates ask `"tool_calls" in message`. */
export function variablesOf(request: ChatRequest, template: ChatTemplate, { format, takesText }: ToolUse): Variables {
  const { response_format, reasoning_effort, thinking } = request;
  const tools = request.tools?.length ? request.tools : null;
  const refuseIf = (condition: unknown, field: string, value: unknown): void => {
    if (condition) refuse(template, field, value);
  };
  if (tools && !format) {
    throw new TypeError(
      `Expected no tools, found ${preview(tools)}. The chat template in ${template.source.path} shows no form of tool ` +
        "call that k3 can read: leave them out, or use another model.",
    );
  }
  const ignoresPrompt = !template.mentions("add_generation_prompt");
  refuseIf(request.add_generation_prompt === false && ignoresPrompt, "add_generation_prompt", false);

  const hasSwitch = template.mentions("enable_thinking");
  const hasEffort = template.mentions("reasoning_effort");
  const reasons = hasSwitch || hasEffort || template.mentions("think>");
  // Where no switch turns reasoning off, the grammar closes it at once.
  const effort = reasoning_effort === "none" && hasSwitch ? undefined : reasoning_effort;

  const messages = request.messages.map((message, at) => {
    const converted = messageOf(message, takesText);
    if (message.role === "system") refuseIf(message.tools?.length, `messages[${at}].tools`, message.tools);
    // A template that knows of reasoning may drop that of past turns on purpose.
    const { reasoning_content } = converted;
    const unknown = !reasons && !template.mentions("reasoning_content");
    refuseIf(reasoning_content && unknown, `messages[${at}].reasoning_content`, reasoning_content);
    return converted;
  });
  const ordered = template.mentions("tool_call_id") ? messages : withResultsInOrder(messages);
  const named = format?.id ? withModelIds(ordered, format.id) : ordered;
  const told = withResponseFormat(named, response_format, readsSchema(template));
  return {
    messages: isHarmony(template) ? harmonyMessages(told) : told,
    tools: fromJs(isHarmony(template) ? (tools?.map(harmonyTool) ?? null) : tools),
    documents: null,
    add_generation_prompt: request.add_generation_prompt ?? true,
    enable_thinking: isThinking(request) ? (thinking ?? (effort ? true : undefined)) : false,
    reasoning_effort: effort ? nearestEffort(effort, effortsOf(template)) : undefined,
  };
}

function textOf(part: { type: "text"; text: string } | { type: "image" }): string {
  if (part.type === "text") return part.text;
  throw new TypeError("Expected text, found an image, which only Kimi K3's chat format has a place for.");
}

function messageOf(message: ChatMessage, takesText: boolean): Message {
  const { role, content } = message;
  const text = typeof content === "string" ? content : (content ?? []).map(textOf).join("");
  const converted: Message = { role, content: text, name: message.name || undefined };
  if (message.role === "tool") {
    converted.name = message.tool || converted.name;
    converted.tool_call_id = message.tool_call_id ?? undefined;
  } else if (message.role === "assistant") {
    converted.reasoning_content = (message.reasoning || message.reasoning_content) ?? undefined;
    const calls = message.tool_calls?.map(({ id, function: { name, arguments: given } }) => ({
      id: id ?? undefined,
      type: "function" as const,
      function: { name, arguments: argumentsOf(given || {}, takesText) },
    }));
    if (calls?.length) converted.tool_calls = calls;
  }
  return converted;
}

/** Text that is no JSON object stays text. */
function argumentsOf(given: string | object, takesText: boolean): Value {
  if (typeof given !== "string") return takesText ? dumps(fromJs(given)) : fromJs(given);
  const members = takesText ? undefined : readMembers(given);
  return members ? dictOf(members) : given;
}

/** Renders once more with a label on each text, and refuses the request if a label does not come out. */
export function checkNothingIsDropped(
  template: ChatTemplate,
  variables: Variables,
  render: (variables: Variables) => string,
): void {
  const labelled: { field: string; value: unknown }[] = [];
  const label = (text: string, field: string, value: unknown = text): string =>
    `${text}k3label${labelled.push({ field, value }) - 1}x`;
  const messages = structuredClone(variables.messages);
  for (const [at, message] of messages.entries()) {
    if (message.content) message.content = label(message.content, `messages[${at}].content`);
    // A result's name and id only tie it to its call, as its position does.
    if (message.name && message.role !== "tool") message.name = label(message.name, `messages[${at}].name`);
    for (const { function: call } of message.tool_calls ?? []) {
      const field = `messages[${at}].tool_calls`;
      // Kimi's template names a call by its id alone, so it is the arguments that carry the label.
      call.arguments =
        call.arguments instanceof Map
          ? call.arguments.set("k3label", label("", field, call.name))
          : label(String(call.arguments), field, call.name);
    }
  }
  const prompt = render({ ...variables, messages });
  if (variables.tools && prompt === render({ ...variables, messages, tools: null })) {
    refuse(template, "tools", variables.tools);
  }
  const shown = new Set(Array.from(prompt.matchAll(/k3label(\d+)x/g), (match) => Number(match[1])));
  const dropped = labelled.find((_, at) => !shown.has(at));
  if (dropped) refuse(template, dropped.field, dropped.value);
}

function refuse(template: ChatTemplate, field: string, value: unknown): never {
  throw new TypeError(
    `Expected no ${field}, found ${preview(value)}. The chat template in ${template.source.path} cannot honour it: ` +
      "leave it out, or use another model.",
  );
}
