import type { WorkOptions } from "@k3-engine/expert-store";
import { Progress } from "../io/status.ts";

const TITLES = {
  measure: "Measuring the drives",
  delete: "Deleting copies",
  hash: "Comparing with the hub's hashes",
  check: "Reading every copy",
  copy: "Copying",
};

/** A progress line for each phase of `place` or `verify` in turn. */
export class PhaseProgress implements Disposable {
  #shown?: { phase: string; line: Progress };

  readonly update: WorkOptions["onProgress"] = ({ phase, bytesDone, totalBytes }) =>
    this.show(phase).updateBytes(bytesDone, totalBytes);

  show(phase: keyof typeof TITLES): Progress {
    if (this.#shown?.phase !== phase) this[Symbol.dispose]();
    this.#shown ??= { phase, line: new Progress(TITLES[phase]) };
    return this.#shown.line;
  }

  [Symbol.dispose](): void {
    this.#shown?.line[Symbol.dispose]();
    this.#shown = undefined;
  }
}
