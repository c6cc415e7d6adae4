// What the files beside a vocabulary say: the special tokens, where a reply ends, and the chat templates.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { readJson, readText } from "../read.ts";

/** Tables are as long as the highest id. The largest real vocabularies have an eighth of this. */
export const MAX_ID = 2 ** 21 - 1;

export const addedTokenSchema = z.object({
  content: z.string().min(1),
  special: z.boolean().default(false),
  normalized: z.boolean().default(false),
  lstrip: z.boolean().default(false),
  rstrip: z.boolean().default(false),
  single_word: z.boolean().default(false),
});
export type AddedToken = z.infer<typeof addedTokenSchema> & { id: number };

export interface TemplateSource {
  path: string;
  text: string;
}

export interface Settings {
  folder: string;
  addedTokens: AddedToken[];
  /** Those of added_tokens.json, which any other file overrides. */
  legacyTokens: AddedToken[];
  /** `bos_token` and the like, which a template sees as variables. */
  namedTokens: Record<string, string>;
  specialNames: Set<string>;
  stopNames: string[];
  stopIds: number[];
  /** `toolUse` takes the place of `default` for a request with tools. A base model has neither. */
  templates: { default?: TemplateSource; toolUse?: TemplateSource };
}

const name = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]);
const names = z.union([z.array(name), z.record(z.string(), name)]).nullish();
const tokensSchema = z.looseObject({
  additional_special_tokens: names,
  extra_special_tokens: names,
  bos_token: name.nullish(),
  eos_token: name.nullish(),
});
const templatesSchema = z.object({
  chat_template: z
    .union([
      z.string().transform((text) => ({ default: text })),
      z
        .array(z.object({ name: z.string(), template: z.string() }))
        .transform((listed) => Object.fromEntries(listed.map((entry) => [entry.name, entry.template]))),
      z.record(z.string(), z.string()),
    ])
    .nullish(),
});
const configSchema = tokensSchema.extend({
  ...templatesSchema.shape,
  added_tokens_decoder: z
    .record(
      z.string().refine((id) => /^\d+$/.test(id) && Number(id) <= MAX_ID),
      addedTokenSchema,
    )
    .nullish(),
});
const legacyIdsSchema = z.record(z.string().min(1), z.int().min(0).max(MAX_ID));
const generationSchema = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });

/** Follows transformers' `from_pretrained`. */
export async function readSettings(folder: string): Promise<Settings> {
  const optional = async <T>(file: string, schema: z.ZodType<T>): Promise<T | undefined> =>
    existsSync(join(folder, file)) ? readJson(join(folder, file), schema) : undefined;
  const config = await readJson(join(folder, "tokenizer_config.json"), configSchema);
  // Two older files count only beside a config that does not list the added tokens. Then they override it.
  const isLegacy = !config.added_tokens_decoder;
  const map = isLegacy ? await optional("special_tokens_map.json", tokensSchema) : undefined;
  const legacyIds = isLegacy ? await optional("added_tokens.json", legacyIdsSchema) : undefined;

  const lists = [config, map].flatMap((file) => [file?.additional_special_tokens, file?.extra_special_tokens]);
  const namedTokens: Record<string, string> = {};
  for (const [key, value] of Object.entries(Object.assign({}, config, map, ...lists))) {
    const token = key.endsWith("_token") && name.safeParse(value).data;
    if (token) namedTokens[key] = token;
  }

  return {
    folder,
    addedTokens: Object.entries(config.added_tokens_decoder ?? {}).map(([id, token]) => ({ ...token, id: Number(id) })),
    legacyTokens: Object.entries(legacyIds ?? {}).map(([content, id]) => ({
      ...addedTokenSchema.parse({ content, normalized: true }),
      id,
    })),
    namedTokens,
    specialNames: new Set([namedTokens, ...lists].flatMap((tokens) => Object.values(tokens ?? {}))),
    stopNames: namedTokens.eos_token ? [namedTokens.eos_token] : [],
    stopIds: [(await optional("generation_config.json", generationSchema))?.eos_token_id ?? []].flat(),
    templates: await readTemplates(folder, config.chat_template),
  };
}

/** Template files come first, then the config, and last the file in which processors kept theirs. */
async function readTemplates(folder: string, inConfig?: Record<string, string> | null): Promise<Settings["templates"]> {
  const inFile = async (file: string): Promise<TemplateSource | undefined> => {
    const path = join(folder, file);
    return existsSync(path) ? { path, text: await readText(path) } : undefined;
  };
  const files = {
    default: (await inFile("additional_chat_templates/default.jinja")) ?? (await inFile("chat_template.jinja")),
    toolUse: await inFile("additional_chat_templates/tool_use.jinja"),
  };
  if (files.default || files.toolUse) return files;

  const path = join(folder, inConfig ? "tokenizer_config.json" : "chat_template.json");
  const texts: Record<string, string> | null | undefined =
    inConfig ?? (existsSync(path) ? (await readJson(path, templatesSchema)).chat_template : undefined);
  const source = (text?: string): TemplateSource | undefined => (text ? { path, text } : undefined);
  return { default: source(texts?.default), toolUse: source(texts?.tool_use) };
}
