// Kimi's vocabulary, which is byte-level BPE in the tiktoken style, and K3's chat format, which is code.
import { type ImagePart, isThinking } from "../chat-request.ts";
import type { Codec } from "../codec.ts";
import type { ChatFormat } from "../composed.ts";
import type { ReplyLayout } from "../grammar/layout.ts";
import { checkLength, TextTooLongError } from "../length.ts";
import { anyOf, utf8Bytes } from "../text.ts";
import { MARKER_NAMES, type Markers, type Vocabulary } from "./files.ts";
import { mergeBytes } from "./merge.ts";
import { attributeText, renderChat } from "./render.ts";
import { KimiReplyParser } from "./reply-parser.ts";
import { cutLongText, splitPieces } from "./split.ts";

const open = (tag: string): string => MARKER_NAMES.open + tag + MARKER_NAMES.sep;
const close = (tag: string): string => MARKER_NAMES.close + tag + MARKER_NAMES.sep;
const MARKERS = Object.values(MARKER_NAMES);

export function kimiCodec({ ranks, specials }: Vocabulary): Codec {
  const specialName = new RegExp(`(${anyOf(specials.keys())})`);

  function encode(text: string, allowSpecial: boolean, restore = (stretch: string): string => stretch): number[] {
    const ids: number[] = [];
    for (const part of cutLongText(text)) {
      // Splitting on a capturing group leaves the names at the odd positions.
      for (const [at, stretch] of (allowSpecial ? part.split(specialName) : [part]).entries()) {
        if (at % 2 === 1) ids.push(specials.get(stretch) as number);
        else for (const piece of splitPieces(restore(stretch))) mergeBytes(utf8Bytes(piece), ranks, ids);
      }
    }
    return ids;
  }

  return {
    bytesById: [...ranks.keys(), ...Array.from(specials.keys(), utf8Bytes)],
    markers: specials,
    dropsLeadingSpace: false,
    encode,
    encodePrompt: (prompt, restore) => encode(prompt, true, restore),
  };
}

export function k3Chat(codec: Codec, markers: Markers): ChatFormat {
  return {
    // Not the config's eos_token: a chat that waits for [EOS] runs past the reply.
    stopTokens: [markers.end],
    encode(request, maxTokens, imageTokens) {
      const segments = renderChat(request);
      const text = segments.filter((segment) => typeof segment === "string").join("");
      checkLength(text, maxTokens, (slice) => codec.encode(slice, false));
      // Tags and attributes make up most segments, and repeat.
      const encoded = new Map<string, number[]>();
      let padding = 0;
      return segments.flatMap((segment) => {
        if (typeof segment !== "string" && "marker" in segment) return markers[segment.marker];
        if (typeof segment !== "string") {
          const tokens = imageTokens(segment);
          padding += tokens;
          if (padding <= maxTokens) return encodeImage(codec, segment, tokens);
          throw new TextTooLongError(
            `Expected a prompt of at most ${maxTokens} tokens, found more in its images. Send fewer, or shrink them.`,
          );
        }
        if (!encoded.has(segment)) encoded.set(segment, codec.encode(segment, false));
        return encoded.get(segment) as number[];
      });
    },
    replyLayout: (request) => k3Layout(isThinking(request)),
    replyParser: (request, decoder) => new KimiReplyParser(decoder, markers, isThinking(request)),
  };
}

/** The size is the image's own, whatever the tower makes of it. */
function encodeImage(codec: Codec, { image }: ImagePart, tokens: number): number[] {
  const [begin, content, pad, end] = ["begin", "content", "pad", "end"].map((name) => {
    const id = codec.markers.get(`<|media_${name}|>`);
    if (id !== undefined) return id;
    throw new TypeError(`Expected the token <|media_${name}|> for an image, found none. Use Kimi K3's tokenizer.`);
  });
  return [
    begin,
    ...codec.encode(`image ${image.width}x${image.height}`, false),
    content,
    ...Array(tokens).fill(pad),
    end,
  ];
}

function k3Layout(thinking: boolean): ReplyLayout {
  return {
    openings: [thinking ? `{thought}${close("think")}${open("response")}` : ""],
    answer: `{text}${close("response")}${close("message")}`,
    calling: [`{text}${close("response")}{calls}${close("message")}`],
    format: {
      section: [open("tools"), close("tools")],
      start: [MARKER_NAMES.open],
      body: `call tool="{name}" index="{index}"${MARKER_NAMES.sep}{arguments}`,
      argument: `${open('argument key="{key}" type="{type}"')}{value}${close("argument")}`,
      end: close("call"),
      quote: attributeText,
    },
    firstIndex: 1,
    tags: { thought: MARKERS, text: MARKERS, argument: [] },
  };
}
