// The chat format of a model that ships a Jinja template.
import type { ChatRequest } from "../chat-request.ts";
import type { Codec } from "../codec.ts";
import type { ChatFormat } from "../composed.ts";
import type { Settings } from "../hub/settings.ts";
import { checkLength } from "../length.ts";
import { localTime } from "../time.ts";
import { argumentTypesOf } from "../tools/read.ts";
import { MarkerEscaper } from "./escape.ts";
import { HARMONY_LAYOUT, HARMONY_STOPS, HarmonyReplyParser } from "./harmony.ts";
import { withCallsInContent } from "./past-calls.ts";
import { endOfTurn, isHarmony, type ToolUse, toolUseOf } from "./probes.ts";
import { type Shape, TaggedReplyParser, taggedLayout } from "./reply-parser.ts";
import { ChatTemplate } from "./template.ts";
import { checkNothingIsDropped, type Variables, variablesOf } from "./variables.ts";

interface Rendering {
  readonly template: ChatTemplate;
  readonly prompt: string;
  restore(text: string): string;
  /** Throws if the template left out a part of the request. */
  check(): void;
}

export function templateChat(codec: Codec, settings: Settings): ChatFormat {
  const { markers } = codec;
  const { templates, namedTokens } = settings;
  const plain = templates.default && new ChatTemplate(templates.default, namedTokens);
  const withTools = templates.toolUse ? new ChatTemplate(templates.toolUse, namedTokens) : plain;
  const escaper = new MarkerEscaper(markers.keys());
  const toolUses = new Map([plain, withTools].flatMap((each) => (each ? [[each, toolUseOf(each)] as const] : [])));
  const turnEnds = [...toolUses.keys()].flatMap((each) => endOfTurn(each, markers.keys()) ?? []);
  const harmony = [...toolUses.keys()].some(isHarmony);
  const callEnds = harmony ? HARMONY_STOPS : [...toolUses.values()].flatMap(({ format }) => format?.stops ?? []);
  const namedStops = [...settings.stopNames, ...turnEnds, ...callEnds].flatMap((name) => markers.get(name) ?? []);
  const stopTokens = [...new Set([...namedStops, ...settings.stopIds])];

  function prepare(request: ChatRequest): Rendering {
    const template = request.tools?.length ? withTools : plain;
    if (!template) {
      throw new TypeError(
        `Expected a default chat template in chat_template.jinja or tokenizer_config.json of ${settings.folder}, ` +
          "found none. This looks like a base model: give it plain text, or use its instruct version.",
      );
    }
    const now = request.now ?? localTime();
    const toolUse = toolUses.get(template) as ToolUse;
    const inContent = toolUse.callsInContent && toolUse.format;
    const render = ({ messages, ...rest }: Variables): string =>
      template.render({ ...rest, messages: inContent ? withCallsInContent(messages, inContent) : messages }, now);
    const variables = variablesOf(request, template, toolUse);
    const { escaped, restore } = escaper.escape(variables, template.source.text);
    const check = (): void => checkNothingIsDropped(template, escaped, render);
    return { template, prompt: render(escaped), restore, check };
  }

  function shapeOf(request: ChatRequest): Shape {
    const { template, prompt } = prepare(request);
    const ending = prompt.trimEnd();
    // With thinking off, a template closes the reasoning itself.
    const thinks = (markers.has("</think>") || template.mentions("think>")) && !ending.endsWith("</think>");
    const format = request.tools?.length ? toolUses.get(template)?.format : undefined;
    const startsInReasoning = thinks && ending.endsWith("<think>");
    return { markers, stopTokens, thinks, startsInReasoning, format, typesOf: argumentTypesOf(request) };
  }

  return {
    stopTokens,
    encode(request, maxTokens) {
      const { prompt, restore, check } = prepare(request);
      check();
      const encode = (text: string): number[] => codec.encodePrompt(text, restore);
      checkLength(prompt, maxTokens, encode);
      return encode(prompt);
    },
    replyLayout(request) {
      const earlierCalls = request.messages.flatMap((turn) => (turn.role === "assistant" && turn.tool_calls) || []);
      return harmony ? HARMONY_LAYOUT : taggedLayout(shapeOf(request), earlierCalls.length);
    },
    replyParser: (request, decoder) =>
      harmony ? new HarmonyReplyParser(decoder, markers, stopTokens) : new TaggedReplyParser(decoder, shapeOf(request)),
  };
}
