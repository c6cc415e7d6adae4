// Decodes fixed tokens on a newly loaded engine, so that every run starts with an empty cache and untrained look-ahead.
import { createHash } from "node:crypto";
import { mock } from "node:test";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import type { BenchVariant } from "@k3-engine/io-scheduler/instruments";
import { inspectModel } from "@k3-engine/moe-runtime";
import { openCheckpoint, startEngine } from "../../packages/moe-runtime/src/engine/load-engine.ts";
import { LookAhead } from "../../packages/moe-runtime/src/engine/look-ahead.ts";
import { readArchitecture } from "../../packages/moe-runtime/src/model-info.ts";
import { claimedReads, counted } from "./evidence.ts";

export const GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct";

const TEXT =
  "The old man walked down to the harbour before sunrise, and found that the boats had already gone. He sat on the " +
  "wall, took some bread from his coat, and began to think about what he would tell his daughter when she came home " +
  "from the city. It was not the first time that he had been late, but it was the first time that nobody had waited.";

export interface Workload {
  readonly name: string;
  readonly model: string;
  /** A folder on each drive that holds it. */
  readonly paths: readonly string[];
  readonly tokens: number;
  /** Replaces the router's choices by seeded random ones, which no guess can foresee. */
  readonly randomRoutes?: boolean;
}

export interface Setting {
  readonly name: string;
  readonly cachedExperts: number;
  readonly lookAhead: boolean;
}

type Measure = "tokensPerSecond" | "overNeeded" | "claimedOverNeeded" | "hits" | "guessed" | "right" | "cacheBytes";

export function decoding(workload: Workload, { name, cachedExperts, lookAhead }: Setting): BenchVariant<Measure> {
  const { model, paths } = workload;
  return {
    name,
    async run() {
      using info = await inspectModel(model);
      const tokens = info.encodePrompt(TEXT).slice(0, workload.tokens);
      const architecture = await readArchitecture(model);
      const warnings: string[] = [];
      const options = { cache: 0, trunkCopy: false, onWarning: (text: string) => warnings.push(text) } as const;
      await using backend = createCpuBackend();
      // The engine keeps the cache within the plan's room, which a budget with no cache leaves.
      const checkpoint = await openCheckpoint(model, architecture, options);
      await using engine = await startEngine(checkpoint, architecture, backend, options, { cachedExperts });
      using sequence = engine.createSequence();

      let needed = 0;
      const onRoutes = (layer: number, ids: Float32Array): void => {
        if (workload.randomRoutes) randomize(ids, architecture.experts.count, `${sequence.length} ${layer}`);
        needed += ids.length;
      };
      const logits = createHash("sha256");
      const stub = lookAhead ? undefined : mock.method(LookAhead.prototype, "wantsGuess", () => false);
      const choices = mock.method(LookAhead.prototype, "choose");
      const loading = engine.readStats().drives;
      const startMs = performance.now();
      const [, deviceBytes] = await counted(paths, async () => {
        for (const token of tokens) {
          logits.update((await engine.pass([{ sequence, tokens: [token], logitRows: 1 }], { onRoutes }))[0]);
        }
      }).finally(() => {
        stub?.mock.restore();
        choices.mock.restore();
      });
      const tokensPerSecond = (tokens.length * 1000) / (performance.now() - startMs);

      const drives = engine
        .readStats()
        .drives.map((drive, i) => ({ ...drive, bytesRead: drive.bytesRead - loading[i].bytesRead }));
      const { cacheHits, lookAhead: guesses } = engine.readStats();
      const [{ expertBytes }, { cacheSize }] = [engine.footprint, engine.readCounts()];
      return {
        measures: {
          tokensPerSecond,
          overNeeded: deviceBytes / (needed * expertBytes),
          claimedOverNeeded: drives.reduce((sum, drive) => sum + drive.bytesRead, 0) / (needed * expertBytes),
          hits: cacheHits / needed,
          guessed: guesses.guessed / needed,
          right: guesses.right / needed,
          cacheBytes: cacheSize * expertBytes,
        },
        fired: choices.mock.callCount() > 0 === lookAhead && cacheSize > 0 === cachedExperts > 0,
        output: logits.digest("hex"),
        reads: claimedReads(drives, paths, warnings.join()),
      };
    },
  };
}

function randomize(ids: Float32Array, experts: number, seed: string): void {
  const keys = createHash("shake128", { outputLength: 4 * experts })
    .update(seed)
    .digest();
  const order = [...Array(experts).keys()].sort((a, b) => keys.readUInt32LE(4 * a) - keys.readUInt32LE(4 * b));
  ids.set(order.slice(0, ids.length));
}
