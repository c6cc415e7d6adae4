// The folders of the models that this user's k3 has downloaded or loaded, and where it keeps further files for each.
import { mkdir } from "node:fs/promises";
import { z } from "zod";
import { lock } from "./lock.ts";
import { realPathOf } from "./paths.ts";
import { StoredFile } from "./stored.ts";
import { userFolder } from "./user-folders.ts";

const MOST_MODELS = 1000;
const LISTS = ["identities", "trunkFolders", "statePrefixes"] as const;

const texts = z.array(z.string()).readonly();

const knownModel = z.object({
  /** A real path. */
  folder: z.string(),
  /** The hub repository that was pulled to it. */
  repo: z.string().optional(),
  /** The identities that its weights have had. */
  identities: texts,
  trunkFolders: texts,
  /** The start of each state file's path. */
  statePrefixes: texts,
});
export type KnownModel = z.infer<typeof knownModel>;

export const knownFile = new StoredFile(
  "models.json",
  z.object({ models: z.array(knownModel) }),
  "Delete it. A model is listed again once it has been pulled or run.",
);

/** The one that changed last comes last. */
export async function knownModels(): Promise<KnownModel[]> {
  return (await knownFile.readUnlessDamaged(userFolder("state")))?.models ?? [];
}

/** Adds to what is known. It never fails, since a model runs without. */
export async function rememberModel(path: string, facts: Partial<Omit<KnownModel, "folder">>): Promise<void> {
  const folder = await realPathOf(path);
  await update((models) => {
    const old = models.find((model) => model.folder === folder);
    const [identities, trunkFolders, statePrefixes] = LISTS.map((list) => [
      ...new Set([...(old?.[list] ?? []), ...(facts[list] ?? [])]),
    ]);
    const model = { folder, repo: facts.repo ?? old?.repo, identities, trunkFolders, statePrefixes };
    if (JSON.stringify(model) === JSON.stringify(old)) return undefined;
    return [...models.filter((other) => other !== old), model].slice(-MOST_MODELS);
  }).catch(() => {});
}

export function forgetModels(folders: readonly string[]): Promise<void> {
  return update((models) => {
    const others = models.filter(({ folder }) => !folders.includes(folder));
    return others.length < models.length ? others : undefined;
  });
}

/** `change` gives undefined if there is none. */
async function update(change: (models: KnownModel[]) => KnownModel[] | undefined): Promise<void> {
  if (!change(await knownModels())) return;
  const folder = userFolder("state");
  await mkdir(folder, { recursive: true });
  await using _ = await lock(folder, "models");
  const models = change(await knownModels());
  if (models) await knownFile.write(folder, { models });
}
