// The controller against a simulated K3: seeded texts, and passes that cost what their experts' union does.
import { describe, expect, test } from "vitest";
import { ngramDrafter } from "../sources/ngram.ts";
import { autoDrafter } from "./auto.ts";

/** Goes on to 65 rows with the power that the last step has. */
function widened(reads) {
  const power = Math.log(reads[8] / reads[7]) / Math.log(9 / 8);
  return Array.from({ length: 65 }, (_, i) => reads[i] ?? reads[8] * ((i + 1) / 9) ** power);
}

/** Experts a layer for 1 to 9 rows, on recorded routes. */
const UNION = widened([16, 26.5, 35.7, 44.1, 52, 59.9, 68, 75.5, 82.9]);
/** The same behind a 40 GB cache. */
const CACHED = widened([9.2, 17.6, 25.5, 33, 40, 46.8, 53.3, 59.5, 65.8]);
const machines = {
  "reads only": { reads: UNION, fixed: 0, perRow: 0 },
  "a third fixed": { reads: UNION, fixed: 8, perRow: 0.3 },
  "a cache": { reads: CACHED, fixed: 3, perRow: 0.2 },
  "all in memory": { reads: UNION.map(() => 0), fixed: 14, perRow: 2 },
};
const seeds = Array.from({ length: 20 }, (_, i) => i + 1);

function random(seed) {
  let state = Math.imul(seed, 0x9e3779b1);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), 0x85ebca6b);
    return ((Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 8) + 0.5) / 2 ** 24;
  };
}

const PROMPT = 500;
/** A prompt of random tokens, and a reply of pieces of it whose lengths come from `piece`. */
function pieces(seed, length, piece) {
  const next = random(seed);
  const text = Array.from({ length: PROMPT }, () => Math.floor(next() * 50_000));
  while (text.length < PROMPT + length) {
    const size = piece(next);
    const start = Math.floor(next() * (PROMPT - size));
    text.push(...text.slice(start, start + size), Math.floor(next() * 50_000));
  }
  return text.slice(0, PROMPT + length);
}
const copy = (seed, length) => pieces(seed, length, () => 450);

/** The time is counted without its noise, which the controller alone sees. */
function world(machine, seed) {
  const next = random(seed + 1000);
  const target = {};
  const self = {
    machine,
    ms: 0,
    nowMs: () => self.ms,
    async generate(drafter, text, sequences = 1, most = 64) {
      const { reads, fixed, perRow } = self.machine;
      const others = (sequences - 1) * 0.9 * (reads[0] + perRow);
      const seconds = (drafts) => (fixed + others + reads[drafts] + perRow * (drafts + 1)) / 16;
      const drafts = drafter.begin(target);
      const tokens = text.slice(0, PROMPT + 1);
      const startMs = self.ms;
      let [total, widest, passes] = [0, 0, 0];
      while (tokens.length < text.length) {
        const limit = Math.min(most, text.length - tokens.length - 1);
        const proposal = limit > 0 ? await drafts.propose({ tokens, limit, sequences }) : [];
        expect(proposal.length).toBeLessThanOrEqual(limit);
        let accepted = 0;
        while (accepted < proposal.length && proposal[accepted] === text[tokens.length + accepted]) accepted++;
        const proposed = proposal.length;
        const noise = Math.exp(0.6 * (next() - 0.5)) * (next() < 0.03 ? 3 : 1);
        const expertReads = Math.round(92 * reads[proposed] * (0.95 + 0.1 * next()));
        drafts.observe({ proposed, accepted, sequences, seconds: seconds(proposed) * noise, expertReads });
        self.ms += 1000 * seconds(proposed);
        total += proposed;
        widest = Math.max(widest, proposed);
        passes++;
        tokens.push(...text.slice(tokens.length, tokens.length + accepted + 1));
      }
      const speed = (1000 * (text.length - PROMPT - 1) * seconds(0)) / (self.ms - startMs);
      return { speed, proposed: total, widest, passes };
    },
    /** A draft model that is right with the chance `p`. */
    guesser(text, p, msADraft) {
      const guesses = text.map((token, at) => (next() < p(at - PROMPT) ? token : -1));
      const propose = ({ tokens, limit }) => {
        self.ms += limit * msADraft;
        return guesses.slice(tokens.length, tokens.length + limit);
      };
      return { begin: () => ({ propose }) };
    },
  };
  return self;
}

async function speeds(machine, textOf, sourceOf = ngramDrafter) {
  const results = [];
  for (const seed of seeds) {
    const [sim, text] = [world(machine, seed), textOf(seed)];
    results.push((await sim.generate(autoDrafter([sourceOf(sim, text)], sim), text)).speed);
  }
  return { least: Math.min(...results), mean: results.reduce((a, b) => a + b) / results.length };
}

describe.each(Object.entries(machines))("with %s", (_, machine) => {
  test.each([30, 300])("no text makes a reply of %i tokens 3 percent slower", async (length) => {
    const sizes = [0, 3, 4, 5, 6, 7, 8, 10, 12, 16].map((size) => () => size);
    for (const size of [...sizes, (next) => Math.floor(-5 * Math.log(next()))]) {
      const { least } = await speeds(machine, (seed) => pieces(seed, length, size));
      expect(least, `pieces of ${size(() => 0.5)}`).toBeGreaterThan(0.97);
    }
  });

  test("a copy and a loop are 20% faster", async () => {
    expect((await speeds(machine, (seed) => copy(seed, 200))).least).toBeGreaterThan(1.2);
    const loop = (seed) => copy(seed, 200).map((token, at) => (at < PROMPT ? token : at % 7));
    expect((await speeds(machine, loop)).least).toBeGreaterThan(1.2);
  });

  test.each([0, 0.5, 0.7])("a slow draft model that is right %f of the time costs under 3 percent", async (p) => {
    for (const expectedAcceptance of [undefined, 0.85]) {
      const guesser = (sim, text) => ({ ...sim.guesser(text, () => p, 50), expectedAcceptance });
      expect((await speeds(machine, (seed) => copy(seed, 400), guesser)).least).toBeGreaterThan(0.97);
    }
  });
});

test("a copy of 30 tokens is 20% faster", async () => {
  expect((await speeds(machines["reads only"], (seed) => copy(seed, 30))).least).toBeGreaterThan(1.2);
});

test("a draft model that becomes good is taken up again", async () => {
  const guesser = (sim, text) => sim.guesser(text, (at) => (at < 200 ? 0 : 0.97), 10);
  expect((await speeds(machines["a third fixed"], (seed) => copy(seed, 1000), guesser)).least).toBeGreaterThan(1.25);
});

test("probes find that rows are cheap, where a middling draft model then pays", async () => {
  const guesser = (sim, text) => sim.guesser(text, () => 0.55, 5);
  expect((await speeds(machines["all in memory"], (seed) => copy(seed, 1000), guesser)).mean).toBeGreaterThan(1.15);
});

test("the better of two sources is used", async () => {
  const [sim, text] = [world(machines["a third fixed"], 1), copy(1, 300)];
  const drafter = autoDrafter([sim.guesser(text, () => 0.6, 0), ngramDrafter(), sim.guesser(text, () => 0.6, 0)], sim);
  expect((await sim.generate(drafter, text)).speed).toBeGreaterThan(1.7);
});

test("rows that were once too dear are tried again", async () => {
  const sim = world({ reads: UNION.map((_, i) => 16 * (i + 1) ** 1.2), fixed: 0, perRow: 0 }, 1);
  const drafter = autoDrafter([ngramDrafter()], sim);
  expect((await sim.generate(drafter, copy(1, 400))).speed).toBeGreaterThan(0.97);
  sim.machine = machines["reads only"];
  expect((await sim.generate(drafter, copy(2, 400))).speed).toBeGreaterThan(1.3);
});

test("a shared pass gets drafts only once measurements say that they pay there", async () => {
  const sim = world(machines["reads only"], 1);
  const drafter = autoDrafter([ngramDrafter()], sim);
  expect((await sim.generate(drafter, copy(1, 100), 4)).proposed).toBe(0);
  await sim.generate(drafter, copy(2, 100));
  expect((await sim.generate(drafter, copy(3, 100), 4)).proposed).toBeGreaterThan(0);
  // Here the sequences share a large fixed cost, and a drafted row costs as much as another sequence's.
  const dense = world({ reads: UNION.map(() => 0), fixed: 16, perRow: 8 }, 1);
  const other = autoDrafter([ngramDrafter()], dense);
  await dense.generate(other, copy(2, 100));
  const misleading = pieces(3, 200, () => 6);
  expect((await dense.generate(other, misleading, 16)).proposed).toBeLessThan(5);
});

test("a slow source that often declines at once is not taken for a free one", async () => {
  const [sim, text] = [world(machines["reads only"], 1), copy(1, 400)];
  const slow = sim.guesser(text, () => 0, 100).begin();
  const propose = (request) => (request.tokens.length % 3 === 0 ? slow.propose(request) : []);
  expect((await sim.generate(autoDrafter([{ begin: () => ({ propose }) }], sim), text)).speed).toBeGreaterThan(0.97);
});

describe.each(Object.entries(machines))("wide drafts with %s", (_, machine) => {
  const run = (text, most, seed) => {
    const sim = world(machine, seed);
    return sim.generate(autoDrafter([ngramDrafter()], sim), text, 1, most);
  };

  test("a long copy reaches 64 drafts, and is 15% faster than with 8", async () => {
    const [narrow, wide] = [await run(copy(1, 450), 8, 1), await run(copy(1, 450), 64, 1)];
    expect(wide.widest).toBe(64);
    expect(wide.speed / narrow.speed).toBeGreaterThan(1.15);
  });

  test("a copy that ends anywhere has paid for its last, wrong drafts", async () => {
    for (let size = 30; size < 300; size += 9) {
      const text = [...copy(size, size), ...pieces(size + 1, 5, () => 0).slice(PROMPT)];
      expect((await run(text, 64, size)).speed, `${size} tokens`).toBeGreaterThan(0.97);
    }
  });
});

/** Knows 40 of every 50 tokens, as a grammar knows keys and punctuation. */
function forced(text, isRight) {
  const propose = ({ tokens: { length }, limit }) =>
    text
      .slice(length, length + Math.max(0, Math.min(limit, 40 - (length % 50))))
      .map((token) => (isRight ? token : -1));
  return { expectedAcceptance: 1, begin: () => ({ propose }) };
}

test.each([1, 4])("forced text shares a pass from the start, among %i sequences", async (sequences) => {
  const [sim, text] = [world(machines["reads only"], 1), pieces(1, 100, () => 0)];
  const result = await sim.generate(autoDrafter([forced(text, true), ngramDrafter()], sim), text, sequences);
  // One pass for each free token, which takes the forced run before it along.
  expect(result).toMatchObject({ widest: 40, passes: 20 });
});

test("a source that wrongly calls its text forced is found out in one pass", async () => {
  const [sim, text] = [world(machines["reads only"], 1), pieces(1, 100, () => 0)];
  expect((await sim.generate(autoDrafter([forced(text, false)], sim), text)).proposed).toBeLessThan(45);
});
