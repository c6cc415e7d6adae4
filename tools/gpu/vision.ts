// The vision tower against Moonshot's code. It starts from the oracle's resized pixels, so that it needs no decoder.
import assert from "node:assert/strict";
import { loadModel } from "@k3-engine/moe-runtime";
import type { ImagePart, Pixels } from "@k3-engine/tokenizer";
import { gridOf } from "../../packages/moe-runtime/src/images/preprocess.ts";
import { readArchitecture } from "../../packages/moe-runtime/src/model-info.ts";
import type { Tower } from "../../packages/moe-runtime/src/models/tower-config.ts";
import { expectedRows } from "../golden.ts";
import { expectedPixels, requestOf, type VisionCase, visionModel } from "../vision.ts";
import { everyRowWithin, type Pair } from "./accuracy.ts";
import { type ModelCase, openEngine } from "./case.ts";

const SIZES: Record<string, Pick<Pixels, "width" | "height">> = {
  "plain.png": { width: 61, height: 45 },
  "alpha.png": { width: 203, height: 151 },
  "photo.jpg": { width: 317, height: 59 },
};

const { pixels: config } = (await readArchitecture(visionModel)).tower as Tower;
const resized = (file: string): Pixels => expectedPixels(`${file}.pixels`, gridOf(SIZES[file], config));

export const visionRows: ModelCase = {
  name: "vision tower and projector",
  async run(backend) {
    await using engine = await openEngine(visionModel, backend, true);
    const pairs: Pair[] = [];
    for (const [file, size] of Object.entries(SIZES)) {
      const rows = await engine.embedImage(resized(file), gridOf(size, config));
      for (const [i, want] of expectedRows(`${file}.projected`, "vision/images.safetensors").entries()) {
        pairs.push({ got: rows.subarray(i * want.length, (i + 1) * want.length), want });
      }
    }
    return everyRowWithin(2e-5, pairs);
  },
};

export function visionChats(cases: readonly VisionCase[]): ModelCase {
  return {
    name: "vision chats, exact",
    async run(backend) {
      await using model = await loadModel(visionModel, { backend, exact: true });
      const pairs: Pair[] = [];
      for (const golden of cases) {
        const { promptIds, greedyIds } = golden;
        const want = expectedRows(`${golden.name}.greedy_logits`, "vision/logits.safetensors");
        const request = requestOf(golden, (file): ImagePart => ({ type: "image", image: resized(file) }));
        const reply = model.chat(request, {
          ...{ promptIds, temperature: 0, maxTokens: greedyIds.length, ignoreEos: true },
          onToken: ({ logits }) => pairs.push({ got: logits.slice(), want: want.shift() as number[] }),
        });
        for await (const _ of reply);
        assert.deepEqual(reply.tokens, greedyIds, "Expected the oracle's tokens.");
      }
      return everyRowWithin(1e-4, pairs);
    },
  };
}
