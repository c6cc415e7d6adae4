import { clearStates, savedStates } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { folderOf } from "../flags/engine.ts";

export async function state(flags: { state?: string; clear?: boolean; json?: boolean }): Promise<void> {
  // Without a choice, the files are those that earlier releases saved unasked.
  const chosen = folderOf(flags.state) || undefined;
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
