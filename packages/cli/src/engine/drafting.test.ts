import { expect, test } from "vitest";
import { k3 } from "../cli.test-support.ts";

test("every kind of drafter gives the same text, and is counted", async () => {
  const prompt = "It was the best of times. ".repeat(4).trim();
  const runs = [];
  for (const drafter of ["none", "auto", "ngram", "demo"]) {
    const flags = ["--max-tokens", "60", "--temperature", "0", "--ignore-eos", "--json", "--drafter", drafter];
    const { status, stdout, stderr } = await k3(["run", "demo", prompt, ...flags]);
    expect(status, stderr).toBe(0);
    runs.push({ ...JSON.parse(stdout), stderr });
  }
  const [none, , ngram, model] = runs;
  for (const { tokens, stderr } of runs) {
    expect(tokens).toEqual(none.tokens);
    expect(stderr).not.toContain("drafter failed");
  }
  expect(none.stats).toMatchObject({ draft: { proposed: 0, accepted: 0 }, cachedTokens: 0 });
  expect(ngram.stats.draft.accepted).toBeGreaterThan(0);
  expect(ngram.stderr).toContain(`Drafts accepted: ${ngram.stats.draft.accepted} of ${ngram.stats.draft.proposed}.`);
  expect(model.stderr).toMatch(/Draft model: up to.*Memory: up to/s);
});
