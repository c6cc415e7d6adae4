import { afterAll, expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { faultsOf, randomSchema, seeded } from "../../../tokenizer/src/grammar/schemas.test-support.ts";
import { loadModel, RequestError } from "../index.ts";

// Its weights are random, so it obeys no instruction.
const model = await loadModel(fixture("tiny"));
afterAll(() => model[Symbol.asyncDispose]());
const messages = [{ role: "user", content: "Hi" }];
const schema = {
  type: "object",
  properties: { invoice_number: { type: "string", maxLength: 4 }, currency: { enum: ["EUR", "USD"] } },
  required: ["invoice_number", "currency"],
};

async function finished(generation) {
  for await (const _ of generation.events());
  return generation;
}

test("a reply fits its schema, or says that its limit cut it", async () => {
  const schemas = Array.from({ length: 12 }, (_, seed) => randomSchema(seeded(seed)));
  const replies = await Promise.all(
    schemas.map((schema, seed) => finished(model.generate("A", { schema, seed, temperature: 1, maxTokens: 50 }))),
  );
  for (const [at, { finishReason, cutBy, reply }] of replies.entries()) {
    if (finishReason === "stop") expect(faultsOf(schemas[at], reply.content)).toBe("");
    else expect(cutBy).toBe("maxTokens");
  }
  expect(new Set(replies.map(({ finishReason }) => finishReason))).toEqual(new Set(["stop", "length"]));
});

test("it is the same alone, beside others, without drafts and from any of its tokens", async () => {
  const ask = (more = {}) =>
    finished(model.chat(messages, { schema, seed: 1, temperature: 1, reasoningTokens: 3, ...more }));
  const { tokens, reply, stats } = await ask();
  expect(faultsOf(schema, reply.content)).toBe("");
  expect(reply.reasoning).not.toBe("");
  expect(stats.draft.accepted).toBeGreaterThan(tokens.length / 3);

  const ways = [{ drafter: null }, ...[2, 5, 20].map((count) => ({ continueFrom: tokens.slice(0, count) }))];
  const [other, ...same] = await Promise.all([{ seed: 2 }, ...ways].map(ask));
  expect(same.map((each) => each.tokens)).toEqual(ways.map(() => tokens));
  expect(same[0].stats.draft.proposed).toBe(0);
  expect(other.tokens).not.toEqual(tokens);
});

test.each([
  [4, 4],
  [40, 30],
])("a budget of %i in a reply of 40 tokens closes the reasoning after %i", async (reasoningTokens, count) => {
  const { tokens } = await finished(model.chat(messages, { reasoningTokens, maxTokens: 40, temperature: 0 }));
  expect(model.info.tokenizer.decode(tokens.slice(count))).toMatch(/^<\|close\|>think<\|sep\|>/);
});

test("what cannot be enforced is refused before any work, and a reply that a stop string breaks is an error", async () => {
  expect(() => model.generate("A", { schema: { not: {} } })).toThrow(RequestError);
  await expect(finished(model.generate("A", { schema, stop: "currency" }))).rejects.toThrow("`stop` string cut it");
});
