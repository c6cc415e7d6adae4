// What MODEL may be: a folder, `demo`, or a name on the hub.
import { existsSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseHubName } from "@k3-engine/expert-store/internal";

/** This file is one level below the package, in src/ and in dist/. */
const DEMO = fileURLToPath(new URL("../demo", import.meta.url));

interface ResolveOptions {
  /** Fetches only the configs and the tokenizer. */
  readonly skipWeights?: boolean;
  readonly signal?: AbortSignal;
}

/** The folder of a model. A hub name is downloaded to the shared cache, unless it is there. */
export async function resolveModel(model: string, options: ResolveOptions = {}): Promise<string> {
  const kind = kindOf(model);
  if (kind === "folder") return model;
  if (model === "demo") return DEMO;
  // Whoever opens it says what is wrong with it.
  if (kind === "other") return model;

  const name = parseHubName(model);
  const absence = `The folder ${model} does not exist. Check the path, and that its drive is mounted.`;
  if (!name) throw new Error(model.includes("/") ? absence : `${absence} A model may also be demo, or owner/name.`);
  if (name.revision === undefined && kindOf(model.split("/")[0]) === "folder") {
    throw new Error(`${absence} For the hub's model of that name, write ${model}@main.`);
  }
  const { pullForUse } = await import("./commands/pull.ts");
  return pullForUse(name, options);
}

/** The `model` of a response. It gives away no path. */
export function servedName(model: string): string {
  return existsSync(model) ? basename(resolve(model)) : model;
}

function kindOf(path: string): "folder" | "absent" | "other" {
  try {
    return statSync(path).isDirectory() ? "folder" : "other";
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ENOENT" ? "absent" : "other";
  }
}
