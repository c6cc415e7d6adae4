import { type DecodeOptions, type Part, readParts } from "@k3-engine/media";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import { note } from "./status.ts";

/** A file as the parts of a message. It says what they will cost, and throws if the model cannot take them. */
export async function attach(info: ModelInfo, path: string, options: DecodeOptions): Promise<Part[]> {
  const parts = await readParts(path, options);
  const images = parts.filter((part) => part.type === "image").length;
  if (images > 0 && !info.hasVision) throw new Error(`${path}: ${info.imageRefusal}`);
  const tokensOf = (part: Part): number =>
    part.type === "image" ? info.imageTokens(part) : info.encodePrompt(part.text).length;
  const tokens = parts.reduce((sum, part) => sum + tokensOf(part), 0).toLocaleString("en");
  const hint = options.maxSide === undefined ? " --max-side shrinks images." : "";
  note(`${path}: ${tokens} tokens${images > 0 ? `, with ${images} image${images > 1 ? "s" : ""}.${hint}` : "."}`);
  return parts;
}
