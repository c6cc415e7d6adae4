// K3's chat format. A prompt is a list of segments, each encoded alone. Only a marker becomes a special id, and a
// marker is not a string, so nothing that a user writes can become one.

import { splitArguments } from "../arguments.ts";
import {
  type ChatMessage,
  type ChatRequest,
  type ImagePart,
  inCallOrder,
  isThinking,
  type MessageContent,
  type MessageToolCall,
  nearestEffort,
  schemaToShow,
} from "../chat-request.ts";
import type { Markers } from "./files.ts";
import * as instructions from "./instructions.ts";

export type Segment = string | { marker: keyof Markers } | ImagePart;
type Attributes = Record<string, string | number | undefined>;
type AssistantMessage = Extract<ChatMessage, { role: "assistant" }>;
type ToolMessage = Extract<ChatMessage, { role: "tool" }>;

export function renderChat(request: ChatRequest): Segment[] {
  const { tools, tool_choice: choice, response_format: format } = request;
  const thinking = isThinking(request);
  const effort = nearestEffort(request.reasoning_effort ?? "max", ["low", "high", "max"]);
  const parts: Segment[][] = [];
  if (tools?.length) parts.push(instruction("tool-declare", instructions.tools(tools)));
  if (thinking) parts.push(instruction("thinking-effort", instructions.effort(effort)));
  parts.push(history(request.messages, thinking));
  if (choice === "required" || choice === "none") {
    parts.push(instruction("tool-choice", instructions.toolChoice(choice)));
  }
  if (format?.type === "json_object") parts.push(instruction("response-format", instructions.jsonObject()));
  if (format?.type === "json_schema") {
    parts.push(instruction("response-format", instructions.jsonSchema(schemaToShow(format.json_schema))));
  }
  if (request.add_generation_prompt !== false) {
    parts.push(open("message", { role: "assistant" }), open(thinking ? "think" : "response"));
  }
  return parts.flat();
}

function history(messages: readonly ChatMessage[], thinking: boolean): Segment[] {
  const parts: Segment[][] = [];
  let calls: readonly MessageToolCall[] = [];
  let resultCount = 0;
  let run: ToolMessage[] = [];
  for (const [at, turn] of messages.entries()) {
    const attributes = { role: turn.role, name: turn.name || undefined };
    if (turn.role === "assistant") {
      calls = turn.tool_calls ?? [];
      resultCount = 0;
      parts.push(message(attributes, assistantBody(turn, thinking)));
    } else if (turn.role === "tool") {
      run.push(turn);
      if (messages[at + 1]?.role === "tool") continue;
      for (const { result, call } of inCallOrder(run, calls)) {
        const tool = call?.function.name || result.tool || result.name || calls[resultCount]?.function.name;
        if (tool === undefined) throw unnamedResult(messages.indexOf(result), result);
        parts.push(message({ role: "tool", tool, index: ++resultCount }, partsOf(result.content)));
      }
      run = [];
    } else if (turn.role === "system" && turn.tools?.length) {
      parts.push(instruction("tool-declare", instructions.moreTools(turn.tools)));
    } else {
      parts.push(message(attributes, partsOf(turn.content)));
    }
  }
  return parts.flat();
}

function unnamedResult(at: number, result: ToolMessage): TypeError {
  return new TypeError(
    `Expected messages[${at}].tool_call_id to be the id of a call in the last assistant message, found ` +
      `${JSON.stringify(result.tool_call_id) ?? "nothing"}. Send that message's tool_calls, or give the result a "name".`,
  );
}

function assistantBody(turn: AssistantMessage, thinking: boolean): Segment[] {
  return [
    ...(thinking ? element("think", {}, [turn.reasoning_content || turn.reasoning || ""]) : []),
    ...element("response", {}, partsOf(turn.content)),
    ...(turn.tool_calls?.length ? element("tools", {}, turn.tool_calls.flatMap(toolCall)) : []),
  ];
}

function toolCall({ function: { name, arguments: given } }: MessageToolCall, at: number): Segment[] {
  const body =
    splitArguments(given)?.flatMap(({ key, type, text }) => element("argument", { key, type }, [text])) ??
    element("json", { type: "object" }, [String(given)]);
  return element("call", { tool: name, index: at + 1 }, body);
}

function partsOf(content: MessageContent | undefined): Segment[] {
  return typeof content === "string"
    ? [content]
    : (content ?? []).map((part) => (part.type === "text" ? part.text : part));
}

function instruction(type: string, text: string): Segment[] {
  return message({ role: "system", type }, [text]);
}

function message(attributes: Attributes, body: Segment[]): Segment[] {
  return [...element("message", attributes, body), { marker: "end" }];
}

function element(tag: string, attributes: Attributes, body: Segment[]): Segment[] {
  return [...open(tag, attributes), ...body, { marker: "close" }, tag, { marker: "sep" }];
}

export function attributeText(value: string): string {
  return value.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
}

function open(tag: string, attributes: Attributes = {}): Segment[] {
  const header = Object.entries(attributes).flatMap(([key, value]) =>
    value === undefined ? [] : [` ${key}`, '="', attributeText(String(value)), '"'],
  );
  return [{ marker: "open" }, tag, ...header, { marker: "sep" }];
}
