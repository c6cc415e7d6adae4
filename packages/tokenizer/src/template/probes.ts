// What a template's output shows of its model's format.
import { anyOf } from "../text.ts";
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

/** A chat that ends in a call of `probe` with these arguments. */
export function probeCall(template: ChatTemplate, given: string | object): string {
  const call = { id: "k3call123", type: "function", function: { name: TOOL.name, arguments: given } };
  const tools = [{ type: "function", function: TOOL }];
  return template.probe([ASK, { role: "assistant", content: "", tool_calls: [call] }], { tools });
}

/** OpenAI's arguments are JSON text. Most templates want an object, and would quote the text a second time. */
export function takesArgumentsAsText(template: ChatTemplate): boolean {
  const text = '{"key":  "k3value"}';
  const asText = probeCall(template, text);
  const spaced = probeCall(template, { key: "k3value" });
  // One that has a form of its own for each argument only falls back on text.
  return asText.includes(text) && (!spaced.includes("k3value") || /["']key["']: ?["']k3value/.test(spaced));
}
