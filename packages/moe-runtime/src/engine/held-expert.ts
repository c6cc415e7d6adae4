import type { Cached, ExpertLease } from "@k3-engine/expert-store";
import type { Weights } from "@k3-engine/kernels";
import type { HostMemory, Run } from "../compute/host-memory.ts";
import type { ExpertWeights } from "../pass/barrier.ts";
import type { HostExpert } from "../weights/model-weights.ts";
import type { Upload } from "./upload.ts";

/** An expert in read buffers, or later in a slot. */
export class HeldExpert implements Cached {
  isCopy = false;
  weights: ExpertWeights;
  release: () => void;
  #parts: readonly Uint8Array[];

  constructor(
    { parts, release }: ExpertLease,
    matrices: HostExpert,
    private readonly host: HostMemory,
    readonly byteLength: number,
  ) {
    const weights: Record<string, Weights> = {};
    for (const [role, { format, rows, columns, values, scales }] of Object.entries(matrices)) {
      weights[role] = { format, rows, columns, values: host.address(values), scales: scales && host.address(scales) };
    }
    this.weights = weights as ExpertWeights;
    this.release = release;
    this.#parts = parts;
  }

  /** Records the copy of all its bytes, with adjacent parts joined. */
  addTo(upload: Upload): void {
    const runs: Run[] = [];
    for (const part of this.#parts) {
      const [last, run] = [runs.at(-1), this.host.run(part)];
      if (last?.memory === run.memory && last.byteOffset + last.byteLength === run.byteOffset) {
        runs[runs.length - 1] = { ...last, byteLength: last.byteLength + run.byteLength };
      } else {
        runs.push(run);
      }
    }
    for (const [index, run] of runs.entries()) upload.add(index, run);
  }

  /** Gives up its read buffers for an upload that has run. */
  moveTo(upload: Upload): void {
    this.release();
    upload.slot.keep();
    this.isCopy = true;
    this.weights = upload.locate(this.weights);
    this.release = upload.slot.release;
    this.#parts = [];
  }
}
