// Which whole-model checks run where.
import { goldenCases } from "../golden.ts";
import { visionCases } from "../vision.ts";
import { architecture, architectures, demo, goldenDefault, goldenExact, goldenWithOracleRoutes } from "./accuracy.ts";
import type { ModelCase } from "./case.ts";
import { giantDefault, giantOracle, giantSameBits, giants, oracleCases } from "./giants.ts";
import { sameAnswer } from "./same-answer.ts";
import { sameBits } from "./same-bits.ts";
import { visionChats, visionRows } from "./vision.ts";

const PATHS = [true, false];

/** For a real GPU. */
export const allCases: readonly ModelCase[] = [
  ...goldenCases.map(goldenExact),
  ...goldenCases.map(goldenWithOracleRoutes),
  goldenDefault(goldenCases),
  visionRows,
  visionChats(visionCases),
  ...PATHS.map((exact) => demo(exact, 32)),
  ...architectures.flatMap((name) => PATHS.map((exact) => architecture(name, exact))),
  ...PATHS.flatMap((exact) => sameBits(exact, 40, exact ? 5 : 9)),
  ...PATHS.map((exact) => sameAnswer(exact, 12)),
  ...giants.flatMap((name) => [
    giantOracle(name),
    giantDefault(name),
    ...PATHS.map((exact) => giantSameBits(name, exact)),
  ]),
];

/** Every golden prompt, and the first of its generated tokens. */
const shortened = goldenCases.map((golden) => ({ ...golden, greedyIds: golden.greedyIds.slice(0, 4) }));

/** For the emulator, which runs one GPU thread at a time. */
export const quickCases: readonly ModelCase[] = [
  ...shortened.map(goldenExact),
  goldenWithOracleRoutes(shortened[1]),
  visionRows,
  visionChats([{ ...visionCases[0], greedyIds: visionCases[0].greedyIds.slice(0, 2) }]),
  architecture("qwen3-moe", true),
  architecture("kimi-linear", true),
  ...sameBits(false, 2, 3),
  sameAnswer(false, 6),
  ...giants.map((name) => {
    const known = oracleCases(name)[2];
    return giantOracle(name, [{ ...known, greedyIds: known.greedyIds.slice(0, 3) }]);
  }),
];
