// The chat format of a model that ships a Jinja template.
import type { ChatRequest } from "../chat-request.ts";
import type { ChatFormat, Codec } from "../composed.ts";
import type { Settings } from "../hub/settings.ts";
import { checkLength } from "../length.ts";
import { localTime } from "../time.ts";
import { MarkerEscaper } from "./escape.ts";
import { endOfTurn } from "./probes.ts";
import { type Tag, TaggedReplyParser } from "./reply-parser.ts";
import { ChatTemplate } from "./template.ts";
import { checkNothingIsDropped, type Variables, variablesOf } from "./variables.ts";

export function templateChat(codec: Codec, settings: Settings): ChatFormat {
  const { markers } = codec;
  const { templates, namedTokens } = settings;
  const plain = templates.default && new ChatTemplate(templates.default, namedTokens);
  const withTools = templates.toolUse ? new ChatTemplate(templates.toolUse, namedTokens) : plain;
  const escaper = new MarkerEscaper(markers.keys());
  const turnEnds = [...new Set([plain, withTools])].flatMap((each) => (each && endOfTurn(each, markers.keys())) ?? []);
  const namedStops = [...settings.stopNames, ...turnEnds].flatMap((name) => markers.get(name) ?? []);
  const stopTokens = [...new Set([...namedStops, ...settings.stopIds])];

  function prepare(request: ChatRequest): { template: ChatTemplate; prompt: string; restore(text: string): string } {
    const template = request.tools?.length ? withTools : plain;
    if (!template) {
      throw new TypeError(
        `Expected a default chat template in chat_template.jinja or tokenizer_config.json of ${settings.folder}, ` +
          "found none. This looks like a base model: give it plain text, or use its instruct version.",
      );
    }
    const now = request.now ?? localTime();
    const render = (variables: Variables): string => template.render(variables, now);
    const variables = variablesOf(request, template);
    const { escaped, restore } = escaper.escape(variables, template.source.text);
    const prompt = render(escaped);
    checkNothingIsDropped(template, variables, render);
    return { template, prompt, restore };
  }

  return {
    stopTokens,
    encode(request, maxTokens) {
      const { prompt, restore } = prepare(request);
      const encode = (text: string): number[] => codec.encodePrompt(text, restore);
      checkLength(prompt, maxTokens, encode);
      return encode(prompt);
    },
    replyParser(request, decoder) {
      const { template, prompt } = prepare(request);
      const tags: Tag[] = [];
      if (markers.has("</think>") || template.mentions("think>")) tags.push("<think>", "</think>");
      if (request.tools?.length && template.mentions("<tool_call>")) tags.push("<tool_call>", "</tool_call>");
      const startsInReasoning = tags.includes("<think>") && prompt.trimEnd().endsWith("<think>");
      return new TaggedReplyParser(decoder, { tags, markers, stopTokens, startsInReasoning });
    },
  };
}
