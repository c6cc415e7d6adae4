// The models of fixtures/giants: against their oracles, and the same bits however they are run.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { type GenerateOptions, loadModel } from "@k3-engine/moe-runtime";
import { argmax, bits, feed } from "../../packages/moe-runtime/src/engine/feed.test-support.ts";
import { knowing, replyOf } from "../../packages/moe-runtime/src/sharing/replies.test-support.ts";
import { fixture } from "../fixtures.ts";
import { relativeError } from "../golden.ts";
import { type ModelCase, openEngine, pathName } from "./case.ts";

interface OracleCase {
  readonly promptIds: number[];
  readonly greedyIds: number[];
  /** The row that yields the first of `greedyIds`. */
  readonly lastLogits: number[];
}

export const giants: string[] = readdirSync(fixture("giants"));

/** Prompts of 1, 7, 38 and 103 tokens. The last two exceed every window and top-k limit. */
export function oracleCases(name: string): OracleCase[] {
  return JSON.parse(readFileSync(fixture(`giants/${name}/expected.json`), "utf8")).cases;
}

/** The cases share their passes: one for the prompts, and one for each further token. */
export function giantOracle(name: string, cases = oracleCases(name), folder = fixture(`giants/${name}`)): ModelCase {
  return {
    name: `${name} against its oracle`,
    async run(backend) {
      await using engine = await openEngine(folder, backend, true);
      const sequences = cases.map(() => engine.createSequence());
      const step = (tokensOf: (known: OracleCase) => number[]): Promise<Float32Array[]> =>
        engine.pass(cases.map((known, i) => ({ sequence: sequences[i], tokens: tokensOf(known), logitRows: 1 })));
      try {
        let rows = await step(({ promptIds }) => promptIds);
        const error = Math.max(...rows.map((row, i) => relativeError(row, cases[i].lastLogits)));
        assert.ok(error < 1e-4, `Expected the largest error to be below 0.0001, found ${error}.`);
        for (const at of cases[0].greedyIds.keys()) {
          if (at > 0) rows = await step(({ greedyIds }) => [greedyIds[at - 1]]);
          const want = cases.map(({ greedyIds }) => greedyIds[at]);
          assert.deepEqual(rows.map(argmax), want, `Expected the oracle's token ${at + 1}.`);
        }
        return `largest error ${error.toExponential(1)}`;
      } finally {
        for (const sequence of sequences) sequence[Symbol.dispose]();
      }
    },
  };
}

/** Rounding sends some tokens of a longer prompt to other experts or positions, so this takes the shortest. */
export function giantDefault(name: string): ModelCase {
  return {
    name: `${name} near its oracle, default`,
    async run(backend) {
      await using engine = await openEngine(fixture(`giants/${name}`), backend, false);
      const [{ promptIds, lastLogits }] = oracleCases(name);
      const error = relativeError((await feed(engine, [promptIds]))[0], lastLogits);
      assert.ok(error < 0.1, `Expected the error to be below 0.1, found ${error}.`);
      return `error ${error.toExponential(1)}`;
    },
  };
}

export function giantSameBits(name: string, exact: boolean): ModelCase {
  const folder = fixture(`giants/${name}`);
  const text = oracleCases(name)[3].promptIds;
  return {
    name: `${name} has the same bits with cuts, a cache, drafts, neighbours and reused state, ${pathName(exact)}`,
    async run(backend) {
      // Caches move to larger memory after 256 tokens.
      const cuts = [0, 1, 2, 5, 18, 19, 20, 28, 255, 256, 257, 262];
      const pieces = cuts.slice(1).map((end, i) => [...text, ...text, ...text].slice(cuts[i], end));
      await using plain = await openEngine(folder, backend, exact);
      await using cached = await openEngine(folder, backend, exact, { cachedExperts: 20, streamedLayers: [1, 2] });
      assert.deepEqual(bits(await feed(cached, pieces)), bits(await feed(plain, [pieces.flat()])));
      assert.ok(cached.readStats().cacheHits > 0, "Expected cache hits, found none.");

      const options = { backend, exact, expectedTokens: { prompt: 100, total: 128 } };
      await using alone = await loadModel(folder, { ...options, reuseState: false });
      await using shared = await loadModel(folder, options);
      const sampling: GenerateOptions = { maxTokens: 9, seed: 1, temperature: 1, ignoreEos: true };
      const prompts = [text.slice(0, 71), [...text.slice(0, 67), ...text.slice(80, 85)], text.slice(90)];
      const wanted = [];
      for (const prompt of prompts) wanted.push((await replyOf(alone, prompt, sampling)).reply);
      const drafters = wanted.map(({ tokens }, i) => knowing([...prompts[i], ...tokens], 4, (at) => at % 3 === i));
      const results = await Promise.all(
        prompts.map((prompt, i) => replyOf(shared, prompt, { ...sampling, drafter: drafters[i] })),
      );
      assert.deepEqual(
        results.map(({ reply }) => reply),
        wanted,
      );
      const { draft, cachedTokens } = results[1].stats;
      assert.ok(draft.proposed > draft.accepted && draft.accepted > 0, "Expected right and wrong drafts.");
      assert.ok(cachedTokens > 0, "Expected the prompts to share their start.");
      return `${draft.accepted} of ${draft.proposed} drafts accepted, ${cachedTokens} tokens shared`;
    },
  };
}
