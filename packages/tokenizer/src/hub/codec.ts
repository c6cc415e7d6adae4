// A vocabulary from tokenizer.json. The library normalises, splits and merges. Added tokens are found here, because
// the library has no way to leave one as text.
import { join } from "node:path";
import { Tokenizer as Library } from "@huggingface/tokenizers";
import { z } from "zod";
import type { Codec } from "../codec.ts";
import { isObject } from "../json.ts";
import { readJson } from "../read.ts";
import { anyOf, utf8Bytes, wellFormed } from "../text.ts";
import { type AddedToken, addedTokenSchema, MAX_ID, type Settings } from "./settings.ts";
import { checkPatterns, portablePreTokenizer, readDecoder, stageSchema } from "./stages.ts";

const stage = stageSchema.nullable().default(null);
const fileSchema = z.object({
  added_tokens: z.array(addedTokenSchema.extend({ id: z.int().min(0).max(MAX_ID) })).default([]),
  normalizer: stage,
  pre_tokenizer: stage,
  post_processor: stage,
  decoder: stage,
  model: z.looseObject({ type: z.string().default("BPE") }),
});

/** The part of the library that is used. Its own declarations do not resolve under Node's module rules. */
interface Pipeline {
  normalizer: ((text: string) => string) | null;
  pre_tokenizer(text: string, options: { section_index: number }): string[];
  model: ((pieces: string[]) => string[]) & { vocab: string[]; tokens_to_ids: Map<string, number> };
  post_processor: ((tokens: string[]) => { tokens: string[] }) | null;
}

export async function loadHubCodec(folder: string, settings: Settings): Promise<Codec> {
  const path = join(folder, "tokenizer.json");
  const file = await readJson(path, fileSchema);
  try {
    return hubCodec(file, settings);
  } catch (cause) {
    throw new Error(
      `Expected byte-level or SentencePiece-style BPE in ${path}, found what this package cannot run: ` +
        `${(cause as Error).message}. Use a model with such a tokenizer.`,
      { cause },
    );
  }
}

function hubCodec(file: z.infer<typeof fileSchema>, settings: Settings): Codec {
  if (file.model.type !== "BPE") throw new Error(`a ${file.model.type} model`);
  const ids = file.model.vocab as Record<string, number>;
  if (!isObject(ids) || !Array.isArray(file.model.merges)) throw new Error("no vocab or no merges");
  const { bytesOf, dropsLeadingSpace } = readDecoder(file.decoder);
  checkPatterns(file.normalizer, file.pre_tokenizer);
  // The library takes twice as long to fill its two tables of the vocabulary.
  const model = { ...file.model, vocab: {} };
  const stages = { ...file, model, added_tokens: [], pre_tokenizer: portablePreTokenizer(file.pre_tokenizer) };
  const pipeline = new Library(stages, {}) as unknown as Pipeline;
  const { vocab, tokens_to_ids: ordinaryIds } = pipeline.model;
  for (const token of Object.keys(ids)) {
    const id = ids[token] as number;
    if (!Number.isInteger(id) || id < 0 || id > MAX_ID) throw new Error(`ids other than 0 to ${MAX_ID}`);
    ordinaryIds.set(token, id);
    vocab[id] = token;
  }
  const normalize = (text: string): string => pipeline.normalizer?.(text) ?? text;

  const added = addedTokens(file.added_tokens, settings, ordinaryIds);
  const markers = added.filter((token) => isMarker(token, settings));
  const spellings = vocab.map(bytesOf);
  for (const { id, content } of added) spellings[id] = utf8Bytes(content);

  // The post-processor wraps every text alike, so an empty token shows what goes before and after.
  const wrapped = pipeline.post_processor?.([""]).tokens ?? [""];
  const wrapper = wrapped.map((name) => {
    const id = added.find(({ content }) => content === name)?.id ?? ordinaryIds.get(name);
    if (id === undefined && name !== "") throw new Error(`a post-processor that adds the unknown token ${name}`);
    return name === "" ? undefined : id;
  });

  /** Finds `tokens`: some in the text as it is, the others once it is normalised. */
  function encoder(tokens: AddedToken[]): (text: string, restore?: (text: string) => string) => number[] {
    // Markers are always found first, so that normalising a user's text cannot make one.
    const isLate = (token: AddedToken): boolean => token.normalized && !markers.includes(token);
    const early = splitter(tokens.filter((token) => !isLate(token)));
    const late = splitter(tokens.filter(isLate).map((token) => ({ ...token, content: normalize(token.content) })));
    return (text, restore = (stretch) => stretch) =>
      early(wellFormed(text))
        .flatMap((part) => (typeof part === "number" ? part : late(normalize(restore(part)))))
        .flatMap((part, section_index) => {
          if (typeof part === "number") return part;
          const pieces = pipeline.pre_tokenizer(part, { section_index });
          return pipeline.model(pieces).map((token) => ordinaryIds.get(token) as number);
        });
  }
  const withSpecial = encoder(added);
  const withoutSpecial = encoder(added.filter(({ special }) => !special));

  return {
    // A vocabulary may skip ids.
    bytesById: Array.from(spellings, (bytes) => bytes ?? ""),
    markers: new Map(markers.map(({ content, id }) => [content, id])),
    dropsLeadingSpace,
    encode: (text, allowSpecial) => wrapper.flatMap((id) => id ?? (allowSpecial ? withSpecial : withoutSpecial)(text)),
    encodePrompt: withSpecial,
  };
}

/** As in transformers, the config overrides tokenizer.json, and a token that it names is special. */
function addedTokens(inFile: AddedToken[], settings: Settings, ordinaryIds: Map<string, number>): AddedToken[] {
  const named = [...settings.specialNames].flatMap((content) => {
    const id = ordinaryIds.get(content);
    return id === undefined ? [] : { ...addedTokenSchema.parse({ content }), id };
  });
  const byId = new Map(
    [...named, ...settings.legacyTokens, ...inFile, ...settings.addedTokens].map((token) => [token.id, token]),
  );
  return Array.from(byId.values(), (token) =>
    settings.specialNames.has(token.content) ? { ...token, special: true } : token,
  );
}

/** Qwen does not flag <think> as special. Other added tokens, such as OLMoE's runs of spaces, are plain vocabulary. */
function isMarker({ content, special }: AddedToken, { templates }: Settings): boolean {
  if (special || /^(<.+>|\[.+\])$/.test(content)) return true;
  return /[^\s\p{L}\p{N}]/u.test(content) && Object.values(templates).some((source) => source?.text.includes(content));
}

const ENDS_IN_WORD = /[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}]$/u;
const STARTS_IN_WORD = /^[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}]/u;
const SPACE = /\p{White_Space}/u;

/** Cuts a text into the ids of `tokens` and the stretches between them, none of them empty. */
function splitter(tokens: AddedToken[]): (text: string) => (string | number)[] {
  const byName = new Map(tokens.map((token) => [token.content, token]));
  const pattern = new RegExp(anyOf(byName.keys()), "g");
  return (text) => {
    const parts: (string | number)[] = [];
    let done = 0;
    for (const { 0: name, index } of text.matchAll(pattern)) {
      const { id, lstrip, rstrip, single_word } = byName.get(name) as AddedToken;
      let [start, end] = [index, index + name.length];
      const [before, after] = [text.slice(Math.max(0, start - 2), start), text.slice(end, end + 2)];
      if (single_word && (ENDS_IN_WORD.test(before) || STARTS_IN_WORD.test(after))) continue;
      while (lstrip && start > done && SPACE.test(text.charAt(start - 1))) start--;
      while (rstrip && SPACE.test(text.charAt(end))) end++;
      parts.push(text.slice(done, start), id);
      done = end;
    }
    return [...parts, text.slice(done)].filter((part) => part !== "");
  };
}
