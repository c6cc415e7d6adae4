// k3 list and k3 rm
import { type ListOptions, listModels, removeModel } from "@k3-engine/moe-runtime";
import { markdownTable } from "markdown-table";
import prettyBytes from "pretty-bytes";
import { folderOf } from "../flags/engine.ts";
import { canAsk, confirm } from "../io/question.ts";
import { note, print } from "../io/status.ts";
import { localPathOf } from "../model-name.ts";

const FOLDERS: ListOptions = {
  trunkCopy: folderOf(process.env.K3_TRUNK_COPY) || undefined,
  stateFolder: folderOf(process.env.K3_STATE) || undefined,
};

export async function list({ json }: { json?: boolean }): Promise<void> {
  const listing = await listModels(FOLDERS);
  if (json) return print(JSON.stringify(listing));
  if (listing.models.length === 0) return print("No model has been downloaded or run yet.");
  const rows = listing.models.map(({ name, folder = "", isPresent, bytes, totalBytes }) => [
    name === folder ? name.split("/").at(-1) : name,
    ...[bytes.weights, bytes.copies, bytes.trunk, bytes.states, totalBytes].map((size) =>
      size ? prettyBytes(size) : "",
    ),
    isPresent ? folder : `${folder} (missing)`,
  ]);
  print(markdownTable([["Model", "Weights", "Copies", "Trunk", "States", "Total", "Folder"], ...rows]));
  print(`\nTotal: ${prettyBytes(listing.totalBytes)}`);
}

export async function remove(model: string, { yes }: { yes?: boolean }): Promise<void> {
  const bytes = await removeModel(localPathOf(model), {
    ...FOLDERS,
    async onPlan(items) {
      for (const { kind, folder, bytes, reason } of items) {
        print(
          `${reason ? "Keep  " : "Remove"} ${prettyBytes(bytes)} of ${kind} in ${folder}${reason ? `: ${reason}` : ""}`,
        );
      }
      if (yes || items.every(({ reason }) => reason)) return true;
      if (!canAsk()) throw new Error("Nothing was removed. Add --yes to go ahead.");
      return await confirm("Remove them?", false);
    },
  });
  note(bytes > 0 ? `Removed ${prettyBytes(bytes)}.` : "Nothing was removed.");
}
