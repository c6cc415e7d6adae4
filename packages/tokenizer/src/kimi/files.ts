// Reads and checks the two files that make a Kimi tokenizer.
import { join } from "node:path";
import { z } from "zod";
import { FETCH_AGAIN, parseJson, readText } from "../read.ts";

/** The only special tokens that a chat is made of. */
export const MARKER_NAMES = { open: "<|open|>", close: "<|close|>", sep: "<|sep|>", end: "<|end_of_msg|>" } as const;
export type Markers = Record<keyof typeof MARKER_NAMES, number>;

export interface Vocabulary {
  /** The ordinary tokens' ids, in order. A key holds one byte in each character, which makes it cheap to slice. */
  ranks: Map<string, number>;
  /** The ids that follow the ranks, in order, by name. */
  specials: Map<string, number>;
  /** K3's. Kimi-Linear has none of the four, and a chat template instead. */
  markers: Markers | undefined;
}

const SPECIAL_COUNT = 256;
const configSchema = z.object({
  added_tokens_decoder: z.record(z.string().regex(/^\d+$/), z.object({ content: z.string().min(1) })),
});

export async function readVocabulary(folder: string): Promise<Vocabulary> {
  const ranksPath = join(folder, "tiktoken.model");
  const configPath = join(folder, "tokenizer_config.json");
  const ranks = parseRanks(await readText(ranksPath), ranksPath);
  const names = parseNames(await readText(configPath), configPath);

  // A rank file that was cut at the end of a line looks whole. Only the config's ids give it away.
  for (const [id, name] of names) {
    if (id >= ranks.size && id < ranks.size + SPECIAL_COUNT) continue;
    throw new Error(
      `Expected special ids from ${ranks.size} to ${ranks.size + SPECIAL_COUNT - 1}, after the ${ranks.size} tokens ` +
        `of ${ranksPath}, found ${name} at ${id} in ${configPath}. The first file is cut short, or the two belong ` +
        "to different models. Download both again.",
    );
  }
  const specials = new Map<string, number>();
  for (let id = ranks.size; id < ranks.size + SPECIAL_COUNT; id++) {
    const name = names.get(id) ?? `<|reserved_token_${id}|>`;
    if (specials.has(name)) throw new Error(`Expected one id for ${name} in ${configPath}, found two. ${FETCH_AGAIN}`);
    specials.set(name, id);
  }
  if (!Object.values(MARKER_NAMES).some((name) => specials.has(name))) return { ranks, specials, markers: undefined };
  const marker = (kind: keyof Markers): number => {
    const id = specials.get(MARKER_NAMES[kind]);
    if (id !== undefined) return id;
    throw new Error(`Expected the token ${MARKER_NAMES[kind]} in ${configPath}, found none. Use Kimi K3's tokenizer.`);
  };
  const markers = { open: marker("open"), close: marker("close"), sep: marker("sep"), end: marker("end") };
  return { ranks, specials, markers };
}

function parseRanks(text: string, path: string): Map<string, number> {
  if (text.includes("\r\n")) {
    throw new Error(
      `Expected LF line ends in ${path}, found CRLF: it was rewritten as text. ` +
        "Download it again, with core.autocrlf off if you use Git.",
    );
  }
  const ranks = new Map<string, number>();
  for (const line of text.trimEnd().split("\n")) {
    const rank = ranks.size;
    const [, base64, number] = /^([A-Za-z0-9+/]{2,}={0,2}) (\d+)$/.exec(line) ?? [];
    if (base64 && Number(number) === rank) ranks.set(Buffer.from(base64, "base64").toString("latin1"), rank);
    if (ranks.size > rank) continue;
    throw new Error(
      `Expected a new token in base64 and the rank ${rank} on line ${rank + 1} of ${path}, ` +
        `found ${JSON.stringify(line.slice(0, 40))}. The file is cut short or damaged. ${FETCH_AGAIN}`,
    );
  }
  for (let byte = 0; byte < 256; byte++) {
    if (ranks.has(String.fromCharCode(byte))) continue;
    throw new Error(`Expected a token for every byte in ${path}, found none for byte ${byte}. ${FETCH_AGAIN}`);
  }
  return ranks;
}

function parseNames(text: string, path: string): Map<number, string> {
  try {
    const tokens = configSchema.parse(parseJson(text)).added_tokens_decoder;
    return new Map(Object.entries(tokens).map(([id, { content }]) => [Number(id), content]));
  } catch (cause) {
    const found = cause instanceof SyntaxError ? "JSON that is cut short or damaged" : "no such table";
    throw new Error(`Expected "added_tokens_decoder" in ${path}, found ${found}. ${FETCH_AGAIN}`, { cause });
  }
}
