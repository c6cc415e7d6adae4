// Picks a vocabulary and a chat format by the files in a folder. K3 loads neither of the Hugging Face libraries.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ImagePart } from "./chat-request.ts";
import { ComposedTokenizer } from "./composed.ts";
import { readSettings } from "./hub/settings.ts";
import { readVocabulary } from "./kimi/files.ts";
import { k3Chat, kimiCodec } from "./kimi/tokenizer.ts";
import type { Tokenizer } from "./tokenizer.ts";

export interface TokenizerOptions {
  /** How many tokens an image takes, which the model's vision tower decides. Without it, images are refused. */
  imageTokens?(part: ImagePart): number;
}

/** Loads the tokenizer of the model in `folder`, from `tiktoken.model` or else from `tokenizer.json`. */
export async function loadTokenizer(folder: string, { imageTokens }: TokenizerOptions = {}): Promise<Tokenizer> {
  const isKimi = existsSync(join(folder, "tiktoken.model")) || !existsSync(join(folder, "tokenizer.json"));
  const vocabulary = isKimi ? await readVocabulary(folder) : undefined;
  const kimi = vocabulary && kimiCodec(vocabulary);
  if (kimi && vocabulary.markers) return new ComposedTokenizer(kimi, k3Chat(kimi, vocabulary.markers), imageTokens);

  const settings = await readSettings(folder);
  // Kimi's configs call [EOS] the end token, but a reply ends with this one.
  if (kimi) settings.stopNames.unshift("<|im_end|>");
  const codec = kimi ?? (await (await import("./hub/codec.ts")).loadHubCodec(folder, settings));
  const { templateChat } = await import("./template/chat.ts");
  return new ComposedTokenizer(codec, templateChat(codec, settings));
}
