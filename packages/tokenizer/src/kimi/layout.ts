// K3's reply, for the grammar.
import type { ReplyLayout } from "../grammar/layout.ts";
import { MARKER_NAMES } from "./files.ts";
import { attributeText } from "./render.ts";

const open = (tag: string): string => MARKER_NAMES.open + tag + MARKER_NAMES.sep;
const close = (tag: string): string => MARKER_NAMES.close + tag + MARKER_NAMES.sep;
const MARKERS = Object.values(MARKER_NAMES);

export function k3Layout(thinking: boolean): ReplyLayout {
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
