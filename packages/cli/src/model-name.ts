// What MODEL may be: a folder, `demo`, or a name on the hub.
import { existsSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { findModel } from "@k3-engine/moe-runtime";
import { downloadDisplay } from "./io/download.ts";

/** This file is one level below the package, in src/ and in dist/. */
const DEMO = fileURLToPath(new URL("../demo", import.meta.url));

/** The demo's folder for `demo`, unless a folder has that name. */
export function localPathOf(model: string): string {
  return model === "demo" && !statSync(model, { throwIfNoEntry: false })?.isDirectory() ? DEMO : model;
}

/** The folder of a model. `skipWeights` fetches only the configs and the tokenizer of a hub name. */
export async function resolveModel(
  model: string,
  options: { skipWeights?: boolean; signal?: AbortSignal } = {},
): Promise<string> {
  if (localPathOf(model) === DEMO) return DEMO;
  using display = downloadDisplay(model, `Run \`k3 pull ${model} --yes\` first.`, options.signal);
  return await findModel(model, { ...display, ...options });
}

/** The `model` of a response. It gives away no path. */
export function servedName(model: string): string {
  return existsSync(model) ? basename(resolve(model)) : model;
}
