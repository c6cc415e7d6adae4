// What a template's output shows of its model's format.
import { REASONING_EFFORTS, type ReasoningEffort } from "../chat-request.ts";
import { anyOf } from "../text.ts";
import { fill, TOOL_FORMATS, type ToolFormat } from "../tools/formats.ts";
import { readCalls } from "../tools/read.ts";
import { HARMONY_CALL } from "./harmony.ts";
import type { ChatTemplate } from "./template.ts";

const ASK = { role: "user", content: "Hello" };
const TOOL = { name: "probe", description: "A tool.", parameters: { type: "object", properties: {} } };

/** The marker that closes an assistant's turn, which a fine-tune's configs often fail to name. */
export function endOfTurn(template: ChatTemplate, markers: Iterable<string>): string | undefined {
  const reasoning = "k3reasoning";
  const turn = { role: "assistant", content: "k3content", reasoning_content: reasoning, thinking: reasoning };
  const marker = anyOf(markers);
  const closing = (prompt: string): string[] =>
    new RegExp(`k3content\\s*((?:${marker})+)`).exec(prompt)?.[1].match(new RegExp(marker, "g")) ?? [];
  // What comes after the turn differs between the end of a chat and its middle. What closes it does not.
  const whole = template.probe([ASK, turn]);
  const inMiddle = closing(template.probe([ASK, turn, ASK]));
  const shared = closing(whole).filter((name, at) => name === inMiddle[at]);
  const end = template.mentions("add_generation_prompt") ? shared.at(-1) : shared[0];
  const afterReasoning = /k3reasoning(.*)k3content/s.exec(whole)?.[1];
  return end && afterReasoning?.includes(end) ? undefined : end;
}

export function isHarmony(template: ChatTemplate): boolean {
  return template.mentions("<|channel|>") && template.mentions("<|call|>");
}

/** Whether it shows a `response_format` that comes in the system message, as DeepSeek's does. */
export function readsSchema(template: ChatTemplate): boolean {
  const system = { role: "system", content: "", response_format: { title: "k3schema" } };
  return template.mentions("response_format") && template.probe([system, ASK]).includes("k3schema");
}

/** The levels that it names. One that names only its default prints any, and then the model knows OpenAI's three. */
export function effortsOf(template: ChatTemplate): ReasoningEffort[] {
  const named = REASONING_EFFORTS.slice(1).filter((level) =>
    [..."'\""].some((mark) => template.mentions(mark + level + mark)),
  );
  return named.length > 1 ? named : ["low", "medium", "high"];
}

/** How a template and its model deal with tools. */
export interface ToolUse {
  /** Undefined if it is none that k3 can read. */
  readonly format: ToolFormat | undefined;
  /** OpenAI's arguments are JSON text. Most templates want an object, and would quote the text a second time. */
  readonly takesText: boolean;
  /** The template reads no `tool_calls`, so past calls are written into `content`. */
  readonly callsInContent: boolean;
}

export function toolUseOf(template: ChatTemplate): ToolUse {
  const tools = [{ type: "function", function: TOOL }];
  const written = (given: string | object, id = "k3call123"): string => {
    const tool_calls = [{ id, type: "function", function: { name: TOOL.name, arguments: given } }];
    return template.probe([ASK, { role: "assistant", content: "k3content", tool_calls }], { tools });
  };
  const [text, object] = ['{"key":  "k3value"}', { key: "k3value" }];
  const fromObject = written(object);
  // One that has a form of its own for each argument only falls back on text.
  const hasOwnForm = fromObject.includes("k3value") && !/["']key["']: ?["']k3value/.test(fromObject);
  const takesText = written(text).includes(text) && !hasOwnForm;
  if (isHarmony(template)) return { format: HARMONY_CALL, takesText: false, callsInContent: false };
  const formats = Object.values(TOOL_FORMATS);
  if (!takesText && !fromObject.includes("k3value")) {
    // Its instructions to the model still name the tag.
    const format = formats.find(({ start }) => start[0] && template.mentions(start[0]));
    return { format, takesText: format !== undefined, callsInContent: format !== undefined };
  }
  const format = formats.find((each) => {
    const id = each.id && fill(each.id, { name: TOOL.name, index: 0 });
    return holdsProbe(each, written(takesText ? text : object, id));
  });
  return { format, takesText, callsInContent: false };
}

/** Whether the made-up call can be read back from `prompt`. */
function holdsProbe(format: ToolFormat, prompt: string): boolean {
  const at = prompt.lastIndexOf("k3value");
  // Without tags of its own, a call lies between the turn's markers.
  const opening = format.start[0] || ">";
  const [from, to] = [prompt.lastIndexOf(opening, at), prompt.indexOf(format.end ?? "<", at)];
  const [call] =
    (from >= 0 && readCalls(format, prompt.slice(from + opening.length, to < 0 ? undefined : to), () => new Set())) ||
    [];
  return call?.name === TOOL.name && call.arguments.replaceAll(" ", "") === '{"key":"k3value"}';
}
