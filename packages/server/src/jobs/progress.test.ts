import { expect, test } from "vitest";
import { seeded } from "./jobs.test-support.ts";
import { ProgressEstimate } from "./progress.ts";
import { ReplyLengths } from "./reply-lengths.ts";

const PROMPT_TOKENS = 100;

function lengthsOf(count, median, spread, seed) {
  const random = seeded(seed);
  const uniform = () => (random(1e6) + 0.5) / 1e6;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  return Array.from({ length: count }, () => Math.max(2, Math.round(median * Math.exp(spread * normal()))));
}

/** Runs replies of these lengths in shared passes on a simulated clock, and gives what was shown after each pass. */
function simulate(replies, { concurrency = 256, earlier = [], limit = 32_768, pace = undefined } = {}) {
  const jobOf = (at) => ({ id: `${at}`, promptTokens: PROMPT_TOKENS, limits: [limit] });
  const pending = new Map(replies.map((_, at) => [at, jobOf(at)]));
  const plan = { jobs: replies.length + earlier.length, pending, saved: new Map(), lengths: new ReplyLengths() };
  for (const tokens of earlier) plan.lengths.add(tokens, false);
  let [ms, next, running] = [0, 0, []];
  const estimate = new ProgressEstimate(plan, concurrency, pace, () => ms);
  const shown = [];
  const show = () => shown.push({ ms, done: replies.length - pending.size, ...estimate });
  for (show(); pending.size > 0; show()) {
    const starting = [];
    while (next < replies.length && running.length + starting.length < concurrency) {
      starting.push({ at: next, tokens: 0, progress: estimate.track(jobOf(next++)) });
    }
    // A fixed cost and one for each row, which is not the estimate's own law.
    ms += 400 + 120 * running.length + 5 * PROMPT_TOKENS * starting.length;
    for (const { progress } of starting) progress.onPromptProgress(1);
    running = [...running, ...starting].filter((job) => {
      job.progress.onToken();
      if (++job.tokens < Math.min(limit, replies[job.at])) return true;
      pending.delete(job.at);
      job.progress.finish(job.tokens === limit ? "cut" : "whole");
      return false;
    });
  }
  return { estimate, shown: shown.map((step) => ({ ...step, trulyLeft: (ms - step.ms) / 1000 })) };
}

function errorAfterATenth(replies, options) {
  const { secondsLeft, trulyLeft } = simulate(replies, options).shown.find(({ done }) => done >= replies.length / 10);
  expect(secondsLeft.low).toBe(secondsLeft.high);
  return Math.max(secondsLeft.low / trulyLeft, trulyLeft / secondsLeft.low);
}

test("until an answer has ended, the time left is a range that holds the truth", () => {
  for (const median of [20, 1000]) {
    const early = simulate(lengthsOf(20, median, 0.3, 1)).shown.filter((step) => step.secondsLeft && step.done === 0);
    expect(early.length).toBeGreaterThan(3);
    for (const { secondsLeft, trulyLeft } of early) {
      expect(secondsLeft.low).toBeLessThan(trulyLeft);
      expect(secondsLeft.high).toBeGreaterThan(trulyLeft);
    }
  }
});

test.each([
  { jobs: 200, spread: 0.15, concurrency: 256 },
  { jobs: 200, spread: 0.7, concurrency: 256 },
  { jobs: 200, spread: 0.7, concurrency: 8 },
  { jobs: 20, spread: 0.3, concurrency: 1 },
  { jobs: 20, spread: 0.1, concurrency: 4, limit: 12 },
])("after a tenth of the jobs the time left is within a factor of two: %o", ({ jobs, spread, ...options }) => {
  expect(errorAfterATenth(lengthsOf(jobs, 60, spread, 2), options)).toBeLessThan(2);
});

test("earlier runs count: their jobs in the share, their answers and pace in the time", () => {
  const first = simulate(lengthsOf(12, 60, 0.2, 3));
  const options = { earlier: lengthsOf(12, 60, 0.2, 3), pace: first.estimate.pace };
  const { shown } = simulate(lengthsOf(8, 60, 0.2, 4), options);
  const [{ share, secondsLeft, trulyLeft }] = shown;
  expect(share).toBe(0.6);
  expect(secondsLeft.low).toBeGreaterThan(trulyLeft / 1.5);
  expect(secondsLeft.high).toBeLessThan(trulyLeft * 1.5);
  const shares = shown.map((step) => step.share);
  expect([shares, shown.at(-1).secondsLeft]).toEqual([shares.toSorted((a, b) => a - b), { low: 0, high: 0 }]);
  expect(shares.at(-1)).toBe(1);
});

test("jobs that generate nothing spoil no number", () => {
  const lengths = new ReplyLengths();
  lengths.add(0, true);
  for (const { weight, lengthAt } of lengths.fit([{ tokens: 0, count: 3 }])) {
    expect(Number.isFinite(weight * lengthAt(0.5, 0))).toBe(true);
  }
});
