import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../tools/test-data.ts";
import { readAdvice } from "./advice.ts";

test.each([
  [{}, { temperature: 0.1, topP: 0.2 }],
  [
    { do_sample: true, min_p: null },
    { temperature: 1, topP: 1 },
  ],
  [{ temperature: 0.6 }, { temperature: 0.6, topP: 0.2 }],
  [
    { do_sample: false, temperature: 0.6, top_p: 0.9 },
    { temperature: 0, topP: 0.9 },
  ],
  [
    { do_sample: true, top_k: 20, min_p: 0.1, repetition_penalty: 1.05, frequency_penalty: 1, presence_penalty: 2 },
    { temperature: 1, topP: 1, topK: 20, minP: 0.1, repetitionPenalty: 1.05, frequencyPenalty: 1, presencePenalty: 2 },
  ],
])("%j advises %j", async (config, advice) => {
  const folder = scratchFolder();
  writeFileSync(join(folder, "generation_config.json"), JSON.stringify(config));
  expect(await readAdvice(folder, { temperature: 0.1, topP: 0.2 })).toEqual(advice);
});
