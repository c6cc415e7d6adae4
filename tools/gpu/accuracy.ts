// Logits against those of the models' own code, within the limits that the CPU backend's tests have.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "@k3-engine/moe-runtime";
import { argmax, feed, oracleRoutes, replay } from "../../packages/moe-runtime/src/engine/feed.test-support.ts";
import { fixture, repository } from "../fixtures.ts";
import { expectedRows, type GoldenCase, relativeError } from "../golden.ts";
import { type ModelCase, openEngine, pathName } from "./case.ts";

export interface Pair {
  readonly got: Float32Array;
  readonly want: number[];
}

const EXACT = 1e-4;

const errorsOf = (pairs: readonly Pair[]): number[] => pairs.map(({ got, want }) => relativeError(got, want));

/** NaN is not below anything. */
function below(what: string, value: number, limit: number): string {
  assert.ok(value < limit, `Expected the ${what} to be below ${limit}, found ${value}.`);
  return `${what} ${value.toExponential(1)}`;
}

export function everyRowWithin(limit: number, pairs: readonly Pair[]): string {
  assert.ok(pairs.length > 0, "Expected logits, found none.");
  return `${below("largest error", Math.max(...errorsOf(pairs)), limit)} in ${pairs.length} rows`;
}

/** Rounding sends some tokens to other experts, so the default path is judged by its typical row. */
function mostRowsClose(pairs: readonly Pair[]): string {
  const errors = errorsOf(pairs).sort((a, b) => a - b);
  assert.ok(errors.every(Number.isFinite), "Expected finite logits.");
  const differing = pairs.filter(({ got, want }) => argmax(got) !== argmax(want)).length / pairs.length;
  return `${below("median error", errors[errors.length >> 1], 0.1)}, ${below("share of other tokens", differing, 0.15)}`;
}

export function goldenExact(golden: GoldenCase): ModelCase {
  return {
    name: `golden ${golden.name}, exact`,
    async run(backend) {
      await using engine = await openEngine(fixture("tiny"), backend, true);
      const chosen: number[][][] = Array.from({ length: 7 }, () => []);
      const pairs = await replay(engine, golden, (layer, ids) => {
        for (let i = 0; i < ids.length; i += 4) chosen[layer - 1].push([...ids.slice(i, i + 4).sort()]);
      });
      const measured = everyRowWithin(EXACT, pairs);
      const tokens = pairs.slice(-golden.greedyIds.length).map(({ got }) => argmax(got));
      assert.deepEqual(tokens, golden.greedyIds, "Expected the oracle's tokens.");
      const experts = chosen[0].map((_, position) => chosen.flatMap((layer) => layer[position]));
      const want = expectedRows(`${golden.name}.expert_ids`).slice(0, golden.promptIds.length + tokens.length - 1);
      assert.deepEqual(experts, want, "Expected the oracle's experts.");
      return measured;
    },
  };
}

export function goldenWithOracleRoutes(golden: GoldenCase): ModelCase {
  return {
    name: `golden ${golden.name}, default, with the oracle's experts`,
    async run(backend) {
      await using engine = await openEngine(fixture("tiny"), backend, false);
      return everyRowWithin(0.12, await replay(engine, golden, oracleRoutes(golden)));
    },
  };
}

export function goldenDefault(goldens: readonly GoldenCase[]): ModelCase {
  return {
    name: "all golden cases, default",
    async run(backend) {
      await using engine = await openEngine(fixture("tiny"), backend, false);
      const pairs: Pair[] = [];
      for (const golden of goldens) pairs.push(...(await replay(engine, golden)));
      return mostRowsClose(pairs);
    },
  };
}

export const architectures: string[] = readdirSync(fixture("architectures")).filter((name) => !name.includes("."));

export function architecture(name: string, exact: boolean): ModelCase {
  const expected = (tensor: string): number[][] => expectedRows(tensor, "architectures/logits.safetensors");
  return {
    name: `architecture ${name}, ${pathName(exact)}`,
    async run(backend) {
      await using engine = await openEngine(fixture(`architectures/${name}`), backend, exact);
      const rows = await feed(engine, expected("prompt"));
      const pairs = expected(exact ? name : `${name}.int8`).map((want, i) => ({ got: rows[i], want }));
      if (exact) {
        const gaps = pairs.map(({ got, want }) => Math.max(...want.map((logit, id) => Math.abs(got[id] - logit))));
        below("largest gap in a logit", Math.max(...gaps), EXACT);
      }
      return everyRowWithin(exact ? EXACT : 2e-3, pairs);
    },
  };
}

/** The backend writes greedily, and the CPU scores that text. Where every choice is the same, so is the CPU's text. */
export function demo(exact: boolean, maxTokens: number): ModelCase {
  const folder = join(repository, "packages/cli/demo");
  return {
    name: `demo against the CPU, ${pathName(exact)}`,
    async run(backend) {
      await using model = await loadModel(folder, { backend, exact });
      await using onCpu = await loadModel(folder, { exact });
      const prompt = model.info.encodePrompt("It was");
      const [tokens, got, want]: [number[], Float32Array[], number[][]] = [[], [], []];
      for await (const step of model.generate(prompt, { temperature: 0, maxTokens, ignoreEos: true }).steps()) {
        tokens.push(step.token);
        got.push(step.logits.slice());
      }
      for await (const logits of onCpu.evaluate([...prompt, ...tokens])) want.push([...logits]);
      const pairs = got.map((row, i) => ({ got: row, want: want[prompt.length - 1 + i] }));
      const measured = exact ? everyRowWithin(EXACT, pairs) : mostRowsClose(pairs);
      const choices = pairs.map((pair) => argmax(pair.want));
      if (exact) assert.deepEqual(tokens, choices, "Expected the CPU's greedy text.");
      return `${measured}, ${JSON.stringify(model.info.tokenizer.decode(tokens))}`;
    },
  };
}
