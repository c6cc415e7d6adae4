// Whether a model keeps state files, where, and what they are tied to.
import { createHash } from "node:crypto";
import { EngineStore } from "@k3-engine/expert-store/internal";
import { identityOf } from "../identity.ts";
import type { LoadOptions } from "../load-options.ts";
import { layoutOf } from "../models/architecture.ts";
import type { EngineParts } from "../pass/engine.ts";
import { stateLayoutOf } from "../weights/spec.ts";
import { stampOf } from "../weights/trunk-manifest.ts";
import { StateFiles } from "./files.ts";
import { stateFolderOf } from "./files-folder.ts";

const DEFAULT_BYTES = 20e9;
/** Where each expert has a file of its own, looking at all of them would take seconds. */
const MAX_STAMPED_FILES = 2000;

type StateOptions = Pick<LoadOptions, "stateFolder" | "stateBytes" | "onWarning">;

/** Undefined if none are wanted, or, with a warning, if the folder is of no use. */
export async function openStateFiles(
  checkpoint: string,
  parts: EngineParts,
  options: StateOptions,
): Promise<StateFiles | undefined> {
  const { architecture, backend, store } = parts;
  const { stateFolder, stateBytes: maxBytes = DEFAULT_BYTES, onWarning: warn = (): void => {} } = options;
  if (stateFolder === undefined && options.stateBytes) warn("No state is saved: `stateBytes` needs `stateFolder`.");
  if (!stateFolder || maxBytes === 0 || !(store instanceof EngineStore)) return undefined;
  const folder = stateFolderOf(stateFolder);
  const key = await keyOf(checkpoint, store, parts);
  const layout = stateLayoutOf(architecture.layers);
  return await StateFiles.open({ folder, maxBytes, key, layout, backend, warn }).catch((error) => {
    warn(`Cannot keep prompts' states in ${folder} (${error.message}). Choose another \`stateFolder\`.`);
    return undefined;
  });
}

async function keyOf(checkpoint: string, store: EngineStore, parts: EngineParts): Promise<Buffer> {
  const { architecture } = parts;
  const paths = new Set(layoutOf(architecture).tensors.map(({ name }) => store.tensor(name).path));
  for (const layer of architecture.experts.layers) {
    for (let expert = 0; expert < architecture.experts.count && paths.size < MAX_STAMPED_FILES; expert++) {
      for (const path of store.expertFiles(layer, expert)) paths.add(path);
    }
  }
  // A shard may be away while copies stand in for it.
  const stamps = await Promise.all([...paths].map((path) => stampOf(path).catch(() => "absent")));
  const facts = [await identityOf(checkpoint, parts), stamps];
  return createHash("sha256").update(JSON.stringify(facts)).digest();
}
