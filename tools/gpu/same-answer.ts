import assert from "node:assert/strict";
import { loadModel } from "@k3-engine/moe-runtime";
import { idsOf, knowing, replyOf } from "../../packages/moe-runtime/src/sharing/replies.test-support.ts";
import { fixture } from "../fixtures.ts";
import { type ModelCase, pathName } from "./case.ts";

/** Two replies, first alone and undrafted; then together, resumed, and with drafters that are always and sometimes wrong. */
export function sameAnswer(exact: boolean, maxTokens: number): ModelCase {
  return {
    name: `same bits with drafts, neighbours and saved state, ${pathName(exact)}`,
    async run(backend) {
      await using model = await loadModel(fixture("tiny"), {
        backend,
        exact,
        expectedTokens: { prompt: 8, total: 32 },
      });
      const jobs = [];
      for (const [seed, isWrong] of [(): boolean => true, (at: number): boolean => at % 3 === 0].entries()) {
        const prompt = idsOf(seed, 3);
        const options = { maxTokens, seed, temperature: seed, ignoreEos: true };
        const { reply: want } = await replyOf(model, prompt, options);
        jobs.push({ prompt, want, options: { ...options, drafter: knowing([...prompt, ...want.tokens], 3, isWrong) } });
      }
      const results = await Promise.all(jobs.map(({ prompt, options }) => replyOf(model, prompt, options)));
      for (const [i, { reply, stats }] of results.entries()) {
        assert.deepEqual(reply, jobs[i].want);
        assert.equal(stats.cachedTokens, 2);
        assert.ok(stats.draft.proposed > stats.draft.accepted, "Expected drafts to be taken back.");
      }
      const [, { stats }] = results;
      assert.ok(stats.draft.accepted > 0, "Expected drafts to be accepted.");
      return `${stats.draft.accepted} of ${stats.draft.proposed} drafts accepted`;
    },
  };
}
