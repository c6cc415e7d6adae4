import { clearStates, savedStates } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { stateFolderOf } from "../flags/engine.ts";

interface StateFlags {
  readonly state?: string;
  readonly clear?: boolean;
  readonly json?: boolean;
}

export async function state(flags: StateFlags): Promise<void> {
  // Without a choice, the files are those that earlier releases saved unasked.
  const chosen = stateFolderOf(flags) || undefined;
  const states = await (flags.clear ? clearStates : savedStates)(chosen).catch((error) => {
    throw new Error(`Cannot ${flags.clear ? "clear" : "list"} the saved states (${error.message}). Check the folder.`);
  });
  const { folder, files, bytes } = states;
  const amount = `${files} saved state${files === 1 ? "" : "s"} (${prettyBytes(bytes)})`;
  if (flags.json) console.log(JSON.stringify(states));
  else console.log(flags.clear ? `Removed ${amount} from ${folder}.` : `${folder} holds ${amount}.`);
  const old = await savedStates().catch(() => undefined);
  if (old?.files && old.folder !== folder) {
    console.error(`An earlier k3 saved prompts in ${old.folder}. To remove them: k3 state --state none --clear`);
  }
}
