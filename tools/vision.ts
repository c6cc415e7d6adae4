// What Moonshot's own processor and model compute on fixtures/vision, and towers of other sizes and weights.
import { readFileSync } from "node:fs";
import type { ChatRequest, ImagePart, Pixels } from "@k3-engine/tokenizer";
import { headerOf } from "../packages/diagnostics/src/synthetic/checkpoint.ts";
import { bytesOf, trunkTensors } from "../packages/diagnostics/src/synthetic/values.ts";
import { type Tower, towerOf } from "../packages/moe-runtime/src/models/tower-config.ts";
import { weightsIn } from "../packages/moe-runtime/src/weights/spec.ts";
import { fixture } from "./fixtures.ts";
import { expectedRows } from "./golden.ts";

type Part = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

export interface VisionCase {
  readonly name: string;
  readonly effort: "none" | "low";
  /** The URLs name files in `images/`. */
  readonly messages: { role: string; content: string | Part[] }[];
  readonly promptIds: number[];
  readonly greedyIds: number[];
}

const readJson = <T = Record<string, object>>(path: string): T =>
  JSON.parse(readFileSync(fixture(`vision/${path}`), "utf8"));

export const visionModel: string = fixture("vision/model");
export const visionCases: VisionCase[] = readJson<{ cases: VisionCase[] }>("cases.json").cases;

/** `partOf` stands in for each image, by its file's name. */
export function requestOf({ messages, effort }: VisionCase, partOf: (file: string) => ImagePart | object): ChatRequest {
  const convert = (part: Part): object => (part.type === "text" ? part : partOf(part.image_url.url));
  return {
    messages: messages.map(({ role, content }) => ({
      role,
      content: Array.isArray(content) ? content.map(convert) : content,
    })),
    reasoning_effort: effort,
  } as ChatRequest;
}

/** RGB pixels of `images.safetensors`, or their top left corner. */
export function expectedPixels(name: string, size?: Pick<Pixels, "width" | "height">): Pixels {
  const rows = expectedRows(name, "vision/images.safetensors");
  const { width, height } = size ?? { width: rows[0].length / 3, height: rows.length };
  return { width, height, data: Uint8Array.from(rows.slice(0, height).flatMap((row) => row.slice(0, 3 * width))) };
}

/** The fixture's tower with these keys of `vision_config`, and the release's limits on an image's size. */
export function towerWith(keys: Record<string, number>): Tower {
  const config = readJson("model/config.json");
  const vision_config = { ...config.vision_config, ...keys };
  const limits = { in_patch_limit: 65_536, patch_limit_on_one_side: 512 };
  const media_proc_cfg = { ...readJson("model/preprocessor_config.json").media_proc_cfg, ...limits };
  return towerOf({ ...config, vision_config, media_proc_cfg }, keys.text_hidden_size ?? 96);
}

/** The pieces of a safetensors file with seeded random weights for the tower. */
export function* syntheticTower({ input, layers, output }: Tower): Generator<Uint8Array> {
  const tensors = weightsIn([input, layers, output]).flatMap(trunkTensors);
  yield headerOf(tensors);
  // Only a name that ends in "norm" gets weights near 1.
  for (const tensor of tensors) yield* bytesOf({ ...tensor, name: tensor.name.replace(/(norm\d)/, "$1.norm") }, 0);
}
