import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "@k3-engine/moe-runtime";
import { expect, test } from "vitest";
import { expectedRows, goldenCases } from "../../../../tools/golden.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { Distribution, windowsOf } from "../../../diagnostics/src/model/quality-scores.ts";
import { k3 } from "../cli.test-support.ts";

const golden = goldenCases.find(({ name }) => name === "p70");
const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const argmax = (row) => row.indexOf(Math.max(...row));

function softmax(logits) {
  const weights = [...logits].map(Math.exp);
  const sum = weights.reduce((a, b) => a + b);
  return weights.map((weight) => weight / sum);
}

function quality(text, args, options) {
  const file = join(scratchFolder(), "text.txt");
  writeFileSync(file, text);
  return k3(["bench", "quality", fixture("tiny"), "--text", file, ...args], options);
}

test("windows cover the tokens, but for a last one that would stand alone", () => {
  expect(windowsOf([1, 2, 3, 4], 2).join(" ")).toBe("1,2 3,4");
  expect(windowsOf([1, 2, 3, 4, 5], 2).join(" ")).toBe("1,2 3,4");
  expect(windowsOf([1, 2, 3, 4, 5], 3).join(" ")).toBe("1,2,3 4,5");
});

test("a distribution bears large logits, and refuses broken ones", () => {
  const even = new Distribution(Float32Array.of(5000, 5000));
  const skewed = new Distribution(Float32Array.of(0, Math.log(3)));
  expect(even.logProbability(1)).toBeCloseTo(Math.log(0.5), 9);
  expect(even.divergence(skewed)).toBeCloseTo(0.5 * Math.log(4 / 3), 6);
  expect([even.likeliest, skewed.likeliest]).toEqual([0, 1]);
  expect(() => new Distribution(Float32Array.of(1, Number.NaN))).toThrow("k3 verify");
});

test("the exact perplexity is that of the oracle's logits", async () => {
  const rows = expectedRows("p70.prompt_logits");
  const want = Math.exp(mean(golden.promptIds.slice(1).map((id, i) => -Math.log(softmax(rows[i])[id]))));
  const report = JSON.parse((await quality(golden.text, ["--exact", "--json"])).stdout);
  expect(report).toMatchObject({ tokens: 70, scoredTokens: 69, window: 512 });
  expect(report.exact.perplexity / want).toBeCloseTo(1, 4);
  expect(report.default).toBeUndefined();
});

test("each window starts afresh, and the default path is compared with the exact one", async () => {
  const places = [...Array(45).keys()].filter((place) => place % 16 !== 0);
  const [exact, rounded] = [[], []];
  for (const rows of [exact, rounded]) {
    await using model = await loadModel(fixture("tiny"), { exact: rows === exact });
    for (const place of places) {
      const context = golden.promptIds.slice(place - (place % 16), place);
      for await (const { logits } of model.generate(context, { maxTokens: 1 }).steps()) rows.push(softmax(logits));
    }
  }
  const perplexity = (rows) => Math.exp(mean(rows.map((row, i) => -Math.log(row[golden.promptIds[places[i]]]))));
  const divergences = exact.map((p, i) =>
    p.reduce((sum, share, id) => sum + share * Math.log(share / rounded[i][id]), 0),
  );

  const cache = scratchFolder();
  const args = ["--window", "16", "--max-tokens", "45"];
  const report = JSON.parse(
    (await quality(golden.text, [...args, "--json"], { env: { XDG_CACHE_HOME: cache } })).stdout,
  );
  expect(report).toMatchObject({ tokens: 45, scoredTokens: 42, window: 16 });
  expect(report.exact.perplexity / perplexity(exact)).toBeCloseTo(1, 9);
  expect(report.default.perplexity / perplexity(rounded)).toBeCloseTo(1, 9);
  expect(report.default.klDivergence / mean(divergences)).toBeCloseTo(1, 9);
  expect(report.default.top1Agreement).toBe(mean(exact.map((row, i) => Number(argmax(row) === argmax(rounded[i])))));
  expect(readdirSync(cache, { recursive: true })).toEqual(["k3"]);

  const { stdout } = await quality(golden.text, args);
  expect(stdout).toMatch(
    new RegExp(`exact +\\| ${perplexity(exact).toFixed(3)}[^]*default +\\| ${perplexity(rounded).toFixed(3)}`),
  );
});

test("the window fits the context, or is refused", async () => {
  const { stdout } = await quality(golden.text, ["--context", "35", "--exact", "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({ window: 35, scoredTokens: 68 });
  expect(await quality(golden.text, ["--context", "35", "--window", "36"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("context of 35, got 36"),
  });
});

test("a text that is too short or missing is refused", async () => {
  expect(await quality("a", [])).toMatchObject({ status: 1, stderr: expect.stringContaining("Use a longer text") });
  expect(await k3(["bench", "quality", fixture("tiny"), "--text", join(scratchFolder(), "none")])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("no such file"),
  });
});
