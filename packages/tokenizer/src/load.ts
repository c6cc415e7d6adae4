// Picks a vocabulary and a chat format by the files in a folder. K3 loads neither of the Hugging Face libraries.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { ComposedTokenizer } from "./composed.ts";
import { readSettings } from "./hub/settings.ts";
import { readVocabulary } from "./kimi/files.ts";
import { k3Chat, kimiCodec } from "./kimi/tokenizer.ts";
import type { Tokenizer } from "./tokenizer.ts";

/** Loads the tokenizer of the model in `folder`, from `tiktoken.model` or else from `tokenizer.json`. */
export async function loadTokenizer(folder: string): Promise<Tokenizer> {
  const isKimi = existsSync(join(folder, "tiktoken.model")) || !existsSync(join(folder, "tokenizer.json"));
  const vocabulary = isKimi ? await readVocabulary(folder) : undefined;
  const kimi = vocabulary && kimiCodec(vocabulary);
  if (kimi && vocabulary.markers) return new ComposedTokenizer(kimi, k3Chat(kimi, vocabulary.markers));

  const settings = await readSettings(folder);
  // Kimi's configs call [EOS] the end token, but a reply ends with this one.
  if (kimi) settings.stopNames.unshift("<|im_end|>");
  const codec = kimi ?? (await (await import("./hub/codec.ts")).loadHubCodec(folder, settings));
  const { templateChat } = await import("./template/chat.ts");
  return new ComposedTokenizer(codec, templateChat(codec, settings));
}
