import { preview } from "./json.ts";

export const REASONING_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type ReasoningEffort = (typeof REASONING_EFFORTS)[number];

/** The part of an OpenAI chat request that shapes the prompt. Other fields, such as `model`, are ignored. */
export interface ChatRequest {
  messages: readonly ChatMessage[];
  /** Tool declarations, shown to the model as they are. */
  tools?: readonly object[] | null;
  tool_choice?: "auto" | "required" | "none" | { type: "function"; function: { name: string } } | null;
  response_format?:
    | { type: "text" | "json_object" }
    | {
        type: "json_schema";
        json_schema: { schema: object; description?: string | null; name?: string | null; strict?: boolean | null };
      }
    | null;
  /** The model gets the nearest level that it has. K3's default is `max`. `none` turns thinking off. */
  reasoning_effort?: ReasoningEffort | null;
  /** Default true. */
  thinking?: boolean | null;
  /** Whether the prompt ends by opening the assistant's reply. Default true. */
  add_generation_prompt?: boolean | null;
  /** The local time that a template sees, as `2026-01-15` or `2026-01-15T09:30:00`. Default: `localTime()`. */
  now?: string | null;
}

/** Rows from the top, with 1 to 4 bytes a pixel: grey, grey and alpha, RGB or RGBA. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array | Uint8ClampedArray;
  /** The file had a palette, or one bit a pixel. Moonshot's processor shrinks those without a filter. */
  readonly isIndexed?: boolean;
}

/** An image that is decoded only when the model has to compute it. */
export interface LazyImage extends Pick<Pixels, "width" | "height"> {
  /** Images with the same digest share their computed prompts, so their pixels must be the same. */
  readonly sha256: string;
  pixels(options: { signal?: AbortSignal }): Promise<Pixels>;
}

export interface ImagePart {
  type: "image";
  image: Pixels | LazyImage;
  /** The model sees it shrunk to this many pixels on its longer side. Default: the model's own limit. */
  maxSide?: number;
}

export type MessageContent = string | readonly ({ type: "text"; text: string } | ImagePart)[] | null;

/** A call that the assistant made in an earlier turn. */
export interface MessageToolCall {
  id?: string | null;
  type?: "function" | null;
  function: { name: string; arguments?: string | object | null };
}

/** Send an assistant's past reasoning and calls back with its message. */
export type ChatMessage = { content?: MessageContent; name?: string | null } & (
  | { role: "system"; tools?: readonly object[] | null }
  | { role: "user" }
  | {
      role: "assistant";
      reasoning_content?: string | null;
      reasoning?: string | null;
      tool_calls?: readonly MessageToolCall[] | null;
    }
  | { role: "tool"; tool_call_id?: string | null; tool?: string | null }
);

/** The request's own tools, and then those that its system messages add. */
export function declaredTools({ tools, messages }: ChatRequest): object[] {
  return [...(tools ?? []), ...messages.flatMap((turn) => (turn.role === "system" && turn.tools) || [])];
}

/** The declared tools' functions, by name. Of two with one name, the later counts. */
export function declaredFunctions(request: ChatRequest): Map<string, { parameters?: unknown; strict?: unknown }> {
  return new Map(
    declaredTools(request).map((tool) => {
      const declared = Object(tool).function ?? tool;
      if (typeof declared.name === "string") return [declared.name, declared];
      throw new TypeError(
        `Expected each tool to be {"type": "function", "function": {"name": ...}}, found ${preview(tool)}.`,
      );
    }),
  );
}

/** A model is shown only the schema, so the description that comes with it goes inside. */
export function schemaToShow(format: { schema: { description?: unknown }; description?: string | null }): object {
  const descriptions = new Set([format.description, format.schema.description].filter(Boolean));
  return format.description ? { ...format.schema, description: [...descriptions].join("\n\n") } : format.schema;
}

/** Of two that are as near, the higher. `levels` is in rising order. */
export function nearestEffort(effort: ReasoningEffort, levels: readonly ReasoningEffort[]): ReasoningEffort {
  const distance = (level: ReasoningEffort): number =>
    Math.abs(REASONING_EFFORTS.indexOf(level) - REASONING_EFFORTS.indexOf(effort));
  return levels.reduce((best, level) => (distance(level) <= distance(best) ? level : best));
}

export function isThinking(request: ChatRequest): boolean {
  return request.thinking !== false && request.reasoning_effort !== "none";
}

/**
 * The run of results that follows an assistant's calls, each with its call. A prompt that shows no ids ties them by
 * order alone, so they are sorted into the order of the calls. Results without ids stay as they are.
 */
export function inCallOrder<T extends { tool_call_id?: string | null }, Call extends { id?: string | null }>(
  run: readonly T[],
  calls: readonly Call[],
): { result: T; call?: Call }[] {
  // Reversed, so that the first of two calls with one id wins.
  const positions = new Map(calls.map(({ id }, at) => [id, at] as const).reverse());
  const position = ({ tool_call_id: id }: T): number => (typeof id === "string" ? (positions.get(id) ?? -1) : -1);
  if (run.some((result) => position(result) < 0)) return run.map((result) => ({ result }));
  return [...run]
    .sort((a, b) => position(a) - position(b))
    .map((result) => ({ result, call: calls[position(result)] }));
}
