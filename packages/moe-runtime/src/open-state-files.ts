import { digestOf, type EngineStore } from "@k3-engine/expert-store/internal";
import type { Backend } from "@k3-engine/kernels";
import type { Identities } from "./identity.ts";
import type { LoadOptions } from "./load-options.ts";
import type { Architecture } from "./models/architecture.ts";
import { StateFiles } from "./state/files.ts";
import { stateFolderOf } from "./state/files-folder.ts";
import { layoutOf } from "./weights/model-weights.ts";
import { stateLayoutOf } from "./weights/spec.ts";
import { stampOf } from "./weights/trunk-manifest.ts";

const DEFAULT_BYTES = 20e9;
/** Where each expert has a file of its own, looking at all of them would take seconds. */
const MAX_STAMPED_FILES = 2000;

type StateOptions = Pick<LoadOptions, "stateFolder" | "stateBytes" | "onWarning">;

/** Undefined if none are wanted, or, with a warning, if the folder is of no use. */
export async function openStateFiles(
  { identity, formerIdentity }: Identities,
  { architecture, backend, store }: { architecture: Architecture; backend: Backend; store: EngineStore },
  options: StateOptions,
): Promise<StateFiles | undefined> {
  const { stateFolder, stateBytes: maxBytes = DEFAULT_BYTES, onWarning: warn = (): void => {} } = options;
  if (stateFolder === undefined && options.stateBytes) warn("No state is saved: `stateBytes` needs `stateFolder`.");
  if (!stateFolder || maxBytes === 0) return undefined;
  const folder = stateFolderOf(stateFolder);
  const stamps = await stampsOf(architecture, store);
  const keyOf = (name: string): Buffer => Buffer.from(digestOf([name, stamps], 64), "hex");
  const [key, formerKey] = [keyOf(identity), formerIdentity ? keyOf(formerIdentity) : undefined];
  const layout = stateLayoutOf(architecture.layers);
  return await StateFiles.open({ folder, maxBytes, key, formerKey, layout, backend, warn }).catch((error) => {
    warn(`Cannot keep prompts' states in ${folder} (${error.message}). Choose another \`stateFolder\`.`);
    return undefined;
  });
}

/** An identity rests on samples, so these catch a shard that was changed elsewhere. */
async function stampsOf(architecture: Architecture, store: EngineStore): Promise<string[]> {
  const paths = new Set(layoutOf(architecture).tensors.map(({ name }) => store.tensor(name).path));
  for (const layer of architecture.experts.layers) {
    for (let expert = 0; expert < architecture.experts.count && paths.size < MAX_STAMPED_FILES; expert++) {
      for (const path of store.expertFiles(layer, expert)) paths.add(path);
    }
  }
  // A shard may be away while copies stand in for it.
  return await Promise.all([...paths].map((path) => stampOf(path).catch(() => "absent")));
}
