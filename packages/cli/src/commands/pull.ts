// k3 pull
import { parseHubName } from "@k3-engine/expert-store/internal";
import { pullModel } from "@k3-engine/moe-runtime";
import { downloadDisplay } from "../io/download.ts";
import { interruption, UsageError } from "../io/process.ts";

interface PullFlags {
  readonly revision?: string;
  readonly drive?: string[];
  readonly yes?: boolean;
}

export async function pull(text: string, folder: string | undefined, flags: PullFlags): Promise<void> {
  if (flags.revision !== undefined && text.includes("@")) {
    throw new UsageError("Give the revision in one way: after @, or by --revision.");
  }
  const full = flags.revision === undefined ? text : `${text}@${flags.revision}`;
  const name = parseHubName(full);
  if (!name) throw new UsageError(`Expected a hub name, as owner/name or owner/name@revision, got "${full}".`);
  if (folder === "") throw new UsageError("Expected a folder, got an empty name. Leave it out to use the cache.");
  const display = downloadDisplay(name.repo, flags.yes ? undefined : "Add --yes to go ahead.", interruption());
  const options = { ...display, revision: name.revision, folder, drives: flags.drive };
  console.log(await pullModel(name.repo, options).finally(display[Symbol.dispose]));
}
