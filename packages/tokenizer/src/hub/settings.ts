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
  /** `bos_token` and the like, which a template sees as variables. */
  namedTokens: Record<string, string>;
  specialNames: Set<string>;
  stopNames: string[];
  stopIds: number[];
  /** `toolUse` takes the place of `default` for a request with tools. A base model has neither. */
  templates: { default?: TemplateSource; toolUse?: TemplateSource };
}

const name = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]);
const names = z.union([z.array(name), z.record(z.string(), name).transform(Object.values)]).nullish();
const configSchema = z.object({
  added_tokens_decoder: z
    .record(
      z.string().refine((id) => /^\d+$/.test(id) && Number(id) <= MAX_ID),
      addedTokenSchema,
    )
    .nullish(),
  additional_special_tokens: names,
  extra_special_tokens: names,
  bos_token: name.nullish(),
  eos_token: name.nullish(),
  pad_token: name.nullish(),
  unk_token: name.nullish(),
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
});
const generationSchema = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });

export async function readSettings(folder: string): Promise<Settings> {
  const configPath = join(folder, "tokenizer_config.json");
  const generationPath = join(folder, "generation_config.json");
  const { added_tokens_decoder, additional_special_tokens, extra_special_tokens, chat_template, ...named } =
    await readJson(configPath, configSchema);
  const generation = existsSync(generationPath) ? await readJson(generationPath, generationSchema) : {};
  const namedTokens = Object.fromEntries(
    Object.entries(named).flatMap(([key, token]) => (token ? [[key, token]] : [])),
  );

  const listed = typeof chat_template === "string" ? [{ name: "default", template: chat_template }] : chat_template;
  const inConfig = (wanted: string): TemplateSource | undefined => {
    const text = listed?.find((entry) => entry.name === wanted)?.template;
    return text ? { path: configPath, text } : undefined;
  };
  const inFile = async (path: string): Promise<TemplateSource | undefined> =>
    existsSync(path) ? { path, text: await readText(path) } : undefined;
  const files = {
    default: await inFile(join(folder, "chat_template.jinja")),
    toolUse: await inFile(join(folder, "additional_chat_templates", "tool_use.jinja")),
  };

  return {
    folder,
    addedTokens: Object.entries(added_tokens_decoder ?? {}).map(([id, token]) => ({ ...token, id: Number(id) })),
    namedTokens,
    specialNames: new Set(
      [Object.values(namedTokens), additional_special_tokens ?? [], extra_special_tokens ?? []].flat(),
    ),
    stopNames: named.eos_token ? [named.eos_token] : [],
    stopIds: [generation.eos_token_id ?? []].flat(),
    templates: files.default || files.toolUse ? files : { default: inConfig("default"), toolUse: inConfig("tool_use") },
  };
}
