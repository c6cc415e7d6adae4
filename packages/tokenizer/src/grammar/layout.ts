// What a chat format tells the grammar about a reply.
import type { ToolFormat } from "../tools/formats.ts";

/** Each pattern is the format's own text, with slots. `{breaks}` is up to two line breaks. */
export interface ReplyLayout {
  /** The ways in which a reply can begin. `{thought}` is the reasoning. */
  readonly openings: readonly string[];
  /** What follows in a reply without calls, around its `{text}`, up to the stop token. */
  readonly answer: string;
  /** The same for a reply with `{calls}`. */
  readonly calling: readonly string[];
  readonly format?: ToolFormat;
  /** What stands before each call, and after the last one of a section. */
  readonly gap?: string;
  /** The `{index}` of the reply's first call. */
  readonly firstIndex?: number;
  /** What the reply's parser would take for structure in each place. In an argument it goes by their text alone. */
  readonly tags: Readonly<Record<"thought" | "text" | "argument", readonly string[]>>;
}
