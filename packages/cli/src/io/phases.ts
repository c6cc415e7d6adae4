import type { WorkOptions } from "@k3-engine/expert-store";
import type { Progress } from "./status.ts";

const TITLES = { hash: "Comparing with the hub's hashes", check: "Reading every copy", copy: "Copying" };

/** Shows each phase of `place` or `verify` in turn. */
export function showPhases(progress: Progress): WorkOptions["onProgress"] {
  return ({ phase, bytesDone, totalBytes }) => {
    progress.onStep(TITLES[phase]);
    progress.updateBytes(bytesDone, totalBytes);
  };
}
