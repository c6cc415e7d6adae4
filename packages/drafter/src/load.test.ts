import { join } from "node:path";
import { inspectModel } from "@k3-engine/moe-runtime";
import { expect, test } from "vitest";
import { repository } from "../../../tools/test-data.ts";
import { loadWithDrafter } from "./load.ts";

const demo = join(repository, "packages/cli/demo");

test("a draft model is loaded by its folder, and leaves the text as it was", async () => {
  using info = await inspectModel(demo);
  const steps = [];
  const onStep = (step) => steps.push(step);
  await using model = await loadWithDrafter(info, { drafter: demo, threads: 1, memory: "2GB", onStep });
  expect(steps).toEqual(["Loading the draft model", `Loading the int8 trunk on ${model.backend.name}`]);
  expect(model.plan.budgetBytes).toBeLessThanOrEqual(2e9);
  const texts = [];
  for (const drafter of [undefined, null]) {
    let text = "";
    for await (const piece of model.generate("It was", { maxTokens: 12, temperature: 0, drafter })) text += piece;
    texts.push(text);
  }
  expect(texts[0]).toBe(texts[1]);
  await model[Symbol.asyncDispose]();
  expect(() => model.generate("It")).toThrow("disposed of");
});

test("an unknown drafter or option is refused by name", async () => {
  using info = await inspectModel(demo);
  await expect(loadWithDrafter(info, { drafter: "ngrams" })).rejects.toThrow(/draft with ngrams.*auto, none, ngram/);
  await expect(loadWithDrafter(info, { draft: "auto" })).rejects.toThrow("draft");
});
