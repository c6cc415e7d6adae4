import { loadModel } from "@k3-engine/moe-runtime";
import { afterAll, expect, test } from "vitest";
import { demo } from "../models.test-support.ts";
import { prepare } from "../openai/prepare.ts";
import { answer } from "./answer.ts";

const model = await loadModel(demo);
afterAll(() => model[Symbol.asyncDispose]());

async function complete(fields, earlier = []) {
  const request = prepare(model.info, "/v1/completions", { prompt: "It was", max_tokens: 8, seed: 1, ...fields });
  const tokens = [];
  const onToken = (token) => tokens.push(token);
  const { body } = await answer(model, request, { id: "a", modelName: "k3", seed: 0, earlier, onToken });
  return { texts: body.choices.map(({ text }) => text), tokens };
}
const textOf = async (fields) => (await complete(fields)).texts[0];

test("choices of neighbouring seeds differ, and go on as they began", async () => {
  const { texts, tokens } = await complete({ n: 2 });
  const consecutive = [await textOf({ seed: 1 }), await textOf({ seed: 2 })];
  expect(texts[0]).toBe(consecutive[0]);
  expect(consecutive).not.toContain(texts[1]);
  expect((await complete({ n: 2 }, tokens.slice(0, 1))).texts).toEqual(texts);

  const unmarked = tokens.slice(0, 1).map(({ choice, token }) => ({ choice, token }));
  const former = await complete({ n: 2 }, unmarked);
  expect(former.texts).toEqual(consecutive);
  expect((await complete({ n: 2 }, [...unmarked, ...former.tokens.slice(0, 3)])).texts).toEqual(consecutive);
});

test("top_k and min_p reach the sampler", async () => {
  const [greedy, free] = [await textOf({ temperature: 0 }), await textOf({})];
  expect(free).not.toBe(greedy);
  expect([await textOf({ top_k: 1 }), await textOf({ min_p: 1 }), await textOf({ top_k: -1 })]).toEqual([
    greedy,
    greedy,
    free,
  ]);
});

test.each([{ repetition_penalty: 0.2 }, { frequency_penalty: -2 }, { presence_penalty: -2 }])(
  "%j repeats more tokens, also in an answer that goes on",
  async (penalty) => {
    const fields = { temperature: 0, max_tokens: 20 };
    const [plain, { texts, tokens }] = await Promise.all([complete(fields), complete({ ...fields, ...penalty })]);
    const distinct = (saved) => new Set(saved.map(({ token }) => token)).size;
    expect(distinct(tokens)).toBeLessThan(distinct(plain.tokens));
    expect((await complete({ ...fields, ...penalty }, tokens.slice(0, 12))).texts).toEqual(texts);
  },
);
