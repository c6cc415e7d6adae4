// Puts a chat's past calls and their results in the form that the model knows.
import { inCallOrder } from "../chat-request.ts";
import { str, type Value } from "../python/values.ts";
import { fill, type ToolFormat, writeCalls } from "../tools/formats.ts";

export interface Message {
  role: string;
  content: string;
  name?: string;
  reasoning_content?: string;
  /** gpt-oss's name for it. */
  thinking?: string;
  response_format?: Value;
  tool_call_id?: string;
  tool_calls?: { id?: string; type: "function"; function: { name: string; arguments: Value } }[];
}

/** Each run of results in the order of its calls. */
export function withResultsInOrder(messages: readonly Message[]): Message[] {
  const ordered: Message[][] = [];
  let calls: readonly { id?: string }[] = [];
  let run: Message[] = [];
  for (const [at, message] of messages.entries()) {
    if (message.role === "assistant") calls = message.tool_calls ?? [];
    if (message.role !== "tool") ordered.push([message]);
    else if (run.push(message) && messages[at + 1]?.role !== "tool") {
      ordered.push(inCallOrder(run, calls).map(({ result }) => result));
      run = [];
    }
  }
  return ordered.flat();
}

/** Replaces the client's ids by those of `pattern`. A result without an id answers the call at its position. */
export function withModelIds(messages: readonly Message[], pattern: string): Message[] {
  let [index, position] = [0, 0];
  let ids: string[] = [];
  let byClientId = new Map<string | undefined, string>();
  return messages.map((message) => {
    if (message.role === "tool") {
      const id = (message.tool_call_id && byClientId.get(message.tool_call_id)) || ids[position];
      position++;
      return { ...message, tool_call_id: id ?? message.tool_call_id };
    }
    if (!message.tool_calls) return message;
    ids = message.tool_calls.map((call) => fill(pattern, { name: call.function.name, index: index++ }));
    byClientId = new Map(message.tool_calls.map(({ id }, at) => [id, ids[at]]));
    position = 0;
    return { ...message, tool_calls: message.tool_calls.map((call, at) => ({ ...call, id: ids[at] })) };
  });
}

/** Comes after the user's text is escaped, so that the format's own tags stay markers. */
export function withCallsInContent(messages: readonly Message[], format: ToolFormat): Message[] {
  return messages.map(({ tool_calls, ...message }) => {
    const calls = tool_calls?.map(({ function: call }) => ({ name: call.name, arguments: str(call.arguments) }));
    return calls ? { ...message, content: message.content + writeCalls(format, calls) } : message;
  });
}
