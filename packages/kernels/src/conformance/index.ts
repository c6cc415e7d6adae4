import type { Backend } from "../backend.ts";
import { attentionCases } from "./attention-cases.ts";
import { packedCases } from "./packed-cases.ts";
import { queueCases } from "./queue-cases.ts";
import { Rig } from "./rig.ts";
import { rowCases } from "./row-cases.ts";
import { sequenceCases } from "./sequence-cases.ts";
import { weightCases } from "./weight-cases.ts";

/** One promise of the contract, as a test. */
export interface ConformanceCase {
  readonly name: string;
  /** Rejects if the backend breaks the contract. It leaves the backend open, so one backend can take every case. */
  run(backend: Backend): Promise<void>;
}

/** The suite that every backend passes. It is seeded, and needs no test framework. */
export const conformanceCases: readonly ConformanceCase[] = [
  queueCases,
  rowCases,
  weightCases,
  packedCases,
  sequenceCases,
  attentionCases,
]
  .flatMap((cases) => Object.entries(cases))
  .map(([name, body]) => ({
    name,
    async run(backend: Backend): Promise<void> {
      const rig = new Rig(backend);
      try {
        await body(rig);
      } finally {
        rig.free();
      }
    },
  }));
