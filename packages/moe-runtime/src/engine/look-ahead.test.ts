import { Simulation } from "@k3-engine/io-scheduler/simulation";
import { expect, test } from "vitest";
import { LookAhead } from "./look-ahead.ts";

/** Decodes with guesses whose rank r is right with the chance `precisionOf(pass, r)`. Counts from pass `from`. */
function decode(passes, precisionOf, { from = 0, isCached = () => false } = {}) {
  const sim = new Simulation({ seed: 5 });
  const lookAhead = new LookAhead({ count: 896, perToken: 16 });
  const guessed = Float32Array.from({ length: 16 }, (_, rank) => rank);
  const counts = { asked: 0, right: 0, wrong: 0 };
  for (let pass = 0; pass < passes; pass++) {
    if (pass === from) Object.assign(counts, { asked: 0, right: 0, wrong: 0 });
    const needed = new Set(guessed.filter((rank) => sim.random() < precisionOf(pass, rank)));
    if (lookAhead.wantsGuess(3, 1)) {
      counts.asked++;
      for (const expert of lookAhead.choose(3, guessed, 32, isCached)) counts[needed.has(expert) ? "right" : "wrong"]++;
    }
    lookAhead.score(3, needed);
  }
  return counts;
}

/** The precision by rank that another engine reports for K3. */
const reported = (_, rank) => 0.92 - rank * 0.043;

test("reads the good ranks, and wastes under a tenth of the bytes", () => {
  const { right, wrong } = decode(1000, reported);
  expect(right / 16_000).toBeGreaterThan(0.2);
  expect(wrong / 16_000).toBeLessThan(0.1);
});

test("on random routing it reads nothing and seldom even guesses", () => {
  const { asked, right, wrong } = decode(1000, () => 16 / 896);
  expect(right + wrong).toBe(0);
  expect(asked).toBeLessThan(50);
});

test("notices when guesses start to pay, and when they stop", () => {
  expect(decode(1500, (pass) => (pass < 200 ? 0 : 0.97), { from: 1400 }).right).toBeGreaterThan(1200);
  expect(decode(400, (pass) => (pass < 200 ? 0.97 : 0), { from: 210 }).wrong).toBeLessThan(50);
});

test("leaves cached experts alone, and stops guessing when all are", () => {
  expect(decode(1000, () => 1, { isCached: () => true })).toMatchObject({ right: 0, asked: 37 });
});

test("a wide pass reads its most wanted experts from the first layer on", () => {
  const lookAhead = new LookAhead({ count: 8, perToken: 2 });
  expect(lookAhead.choose(1, Float32Array.of(5, 1, 5, 2, 5, 2, 2, 7), 2, () => false)).toEqual([5, 2]);
});
