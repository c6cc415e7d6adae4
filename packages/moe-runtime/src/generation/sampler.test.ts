import { expect, test } from "vitest";
import { Penalties } from "./penalties.ts";
import { sample } from "./sampler.ts";

const logits = Float32Array.from([0.15, 0.5, 0.05, 0.3], Math.log);

function shares(sampling) {
  const counts = [0, 0, 0, 0];
  for (let position = 0; position < 20_000; position++) counts[sample(logits, { seed: 1, ...sampling }, position)]++;
  return counts.map((count) => count / 20_000);
}

test.each([
  [{ temperature: 1, topP: 1 }, [0.15, 0.5, 0.05, 0.3]],
  [{ temperature: 0.5, topP: 1 }, [0.0616, 0.685, 0.0068, 0.2466]],
  [{ temperature: 1, topP: 0.7 }, [0, 0.625, 0, 0.375]],
  [{ temperature: 1, topP: 0 }, [0, 1, 0, 0]],
  [{ temperature: 1, topP: 1, topK: 3 }, [0.158, 0.526, 0, 0.316]],
  [{ temperature: 1, topP: 1, topK: 9 }, [0.15, 0.5, 0.05, 0.3]],
  [{ temperature: 1, topP: 0.6, topK: 2 }, [0, 1, 0, 0]],
  [{ temperature: 1, topP: 1, minP: 0.2 }, [0.158, 0.526, 0, 0.316]],
  [{ temperature: 0.5, topP: 1, minP: 0.2 }, [0, 0.735, 0, 0.265]],
  [{ temperature: 1, topP: 1, minP: 1 }, [0, 1, 0, 0]],
  [{ temperature: 0, topP: 1 }, [0, 1, 0, 0]],
  [{ temperature: 1e-30, topP: 0.95 }, [0, 1, 0, 0]],
])("%j draws %j", (sampling, expected) => {
  for (const [id, share] of shares(sampling).entries()) {
    expect(Math.abs(share - expected[id])).toBeLessThanOrEqual(expected[id] % 1 === 0 ? 0 : 0.012);
  }
});

test("logits that are not finite are an error, not a token", () => {
  expect(() => sample(Float32Array.of(1, Number.NaN), { temperature: 0, topP: 1, seed: 0 }, 0)).toThrow(/corrupt/);
});

test("top-k counts only the tokens that the mask allows", () => {
  expect(sample(logits, { temperature: 1, topP: 1, topK: 1, seed: 1 }, 0, Int32Array.of(0b0101))).toBe(0);
});

test("the repetition penalty covers the prompt, and the others only the reply", () => {
  const raw = Float32Array.of(4, -4, 4, 4, 4);
  const penalties = new Penalties({ repetitionPenalty: 2, frequencyPenalty: 0.5, presencePenalty: 0.25 }, 3);
  expect([...penalties.apply(raw, [0, 1, 2])]).toEqual([2, -8, 2, 4, 4]);
  expect([...penalties.apply(raw, [0, 1, 2, 2, 3, 3])]).toEqual([2, -8, 1.25, 0.75, 4]);
  expect([...raw]).toEqual([4, -4, 4, 4, 4]);
});

test.each([{ topP: 0.095 }, { topP: 1, topK: 10 }])("%j among near equals keeps exactly the likeliest", (cut) => {
  const close = Float32Array.from({ length: 100 }, (_, id) => ((id * 37) % 100) * 1e-4);
  const drawn = new Set(
    Array.from({ length: 2000 }, (_, at) => sample(close, { temperature: 1, ...cut, seed: 1 }, at)),
  );
  expect([...drawn].map((id) => (id * 37) % 100).sort()).toEqual([90, 91, 92, 93, 94, 95, 96, 97, 98, 99]);
});
