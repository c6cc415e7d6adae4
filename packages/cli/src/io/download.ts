// What a user sees of a download: its size, a question if that is very large, and its progress.
import type { DownloadOptions } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { keepAwake } from "./keep-awake.ts";
import { canAsk, confirm } from "./question.ts";
import { note, Progress, warn } from "./status.ts";

const ASK_ABOVE_BYTES = 20e9;
const LABELS = {
  check: "Checking the files that are already here",
  fetch: "Downloading",
  copy: "Copying from the hub's cache",
  record: "Recording checksums",
};

/** `consent` says how to allow a very large download without a terminal. Undefined if it is allowed already. */
export function downloadDisplay(name: string, consent?: string, signal?: AbortSignal): DownloadOptions & Disposable {
  const progress = new Progress();
  let awake: Disposable | undefined;
  let current = { phase: "", startMs: 0 };
  return {
    signal,
    onWarning: warn,
    async onPlan({ commit, folder, filesToFetch, bytesToFetch }) {
      awake = keepAwake();
      if (filesToFetch === 0) return;
      const files = `${filesToFetch} ${filesToFetch === 1 ? "file" : "files"}`;
      note(`${name} at commit ${commit.slice(0, 8)}: ${prettyBytes(bytesToFetch)} to fetch, in ${files}.`);
      if (!consent || bytesToFetch <= ASK_ABOVE_BYTES) return;
      if (!canAsk())
        throw new Error(`A download of more than ${prettyBytes(ASK_ABOVE_BYTES)} needs your consent. ${consent}`);
      progress.onStep("", 0);
      if (!(await confirm(`Download it to ${folder}?`, false, signal))) throw new Error("Nothing was downloaded.");
    },
    onProgress({ phase, bytesDone, totalBytes }) {
      if (current.phase !== phase) current = { phase, startMs: performance.now() };
      const rate = prettyBytes((1000 * bytesDone) / Math.max(1, performance.now() - current.startMs));
      progress.onStep(LABELS[phase], 0);
      progress.update(bytesDone / totalBytes, `${prettyBytes(bytesDone)} of ${prettyBytes(totalBytes)}, ${rate}/s`);
    },
    [Symbol.dispose]() {
      progress[Symbol.dispose]();
      awake?.[Symbol.dispose]();
    },
  };
}
