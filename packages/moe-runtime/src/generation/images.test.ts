// Chats with images, through the whole runtime.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readParts } from "@k3-engine/media";
import { expect, test, vi } from "vitest";
import { expectedRows, relativeError } from "../../../../tools/golden.ts";
import { editTensors } from "../../../../tools/safetensors.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { requestOf, visionCases, visionModel } from "../../../../tools/vision.ts";
import {
  Conversation,
  inspectModel,
  isMachineLimit,
  loadModel,
  placeModel,
  RequestError,
  verifyModel,
} from "../index.ts";

const files = {};
for (const file of ["plain.png", "alpha.png", "photo.jpg"])
  [files[file]] = await readParts(fixture(`vision/images/${file}`));

const noise = (seed) => ({
  type: "image",
  image: { width: 112, height: 112, data: new Uint8Array(112 * 112 * 3).map((_, i) => Math.imul(i, i + seed) >>> 5) },
});
const ask = (image, text = "What is this?") => ({
  messages: [{ role: "user", content: [image, { type: "text", text }] }],
  reasoning_effort: "none",
});

async function reply(model, request, options = {}) {
  const [logits, images] = [[], new Set()];
  const chat = model.chat(request, {
    ...{ temperature: 0, maxTokens: 3, ignoreEos: true, ...options },
    onToken: (step) => logits.push([...step.logits]),
    onImageProgress: (_, index) => images.add(index),
  });
  for await (const _ of chat);
  return { chat, logits, computedImages: [...images] };
}

function copyOfModel() {
  const folder = scratchFolder();
  cpSync(visionModel, folder, { recursive: true });
  const { weight_map } = JSON.parse(readFileSync(join(folder, "model.safetensors.index.json"), "utf8"));
  return { folder, shard: join(folder, weight_map["vision_tower.encoder.blocks.0.wo.weight"]) };
}

test("ids, logits and tokens are those of Moonshot's code", async () => {
  await using model = await loadModel(visionModel, { exact: true });
  for (const golden of visionCases) {
    const request = requestOf(golden, (file) => files[file]);
    expect(model.info.encodePrompt(request)).toEqual(golden.promptIds);
    const { chat, logits } = await reply(model, request, { maxTokens: 16 });
    expect(chat.tokens).toEqual(golden.greedyIds);
    const want = expectedRows(`${golden.name}.greedy_logits`, "vision/logits.safetensors");
    expect(Math.max(...want.map((row, i) => relativeError(logits[i], row)))).toBeLessThan(1e-4);

    let last: Float32Array;
    for await (last of model.evaluate(request));
    expect([...last]).toEqual(logits[0]);
  }
});

test("two images of one size differ, and each has the same bits alone, together, in small passes and from disk", async () => {
  const requests = [ask(noise(1)), ask(noise(3))];
  const alone = [];
  {
    await using model = await loadModel(visionModel, { reuseState: false });
    expect(model.info.encodePrompt(requests[0])).toEqual(model.info.encodePrompt(requests[1]));
    for (const request of requests) alone.push((await reply(model, request)).logits);
    expect(alone[0][0]).not.toEqual(alone[1][0]);
  }
  const stateFolder = scratchFolder();
  for (const computed of [[0], []]) {
    await using model = await loadModel(visionModel, { stateFolder, expectedTokens: { prompt: 7, total: 200 } });
    const together = await Promise.all(requests.map((request) => reply(model, request)));
    expect(together.map(({ logits }) => logits)).toEqual(alone);
    expect(together.map(({ computedImages }) => computedImages)).toEqual([computed, computed]);
  }
});

test("K3.1 Pro takes images with the same tower", async () => {
  const { folder } = copyOfModel();
  const configOf = (path) => JSON.parse(readFileSync(join(path, "config.json"), "utf8"));
  const { vision_config, media_placeholder_token_id } = configOf(folder);
  const config = { ...configOf(fixture("giants/kimi-k3.1-pro")), vision_config, media_placeholder_token_id };
  config.text_config.vocab_size *= 2;
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  const path = join(folder, "model.safetensors");
  cpSync(fixture("giants/kimi-k3.1-pro/model.safetensors"), path);
  editTensors(path, (tensors) => {
    for (const file of readdirSync(folder).filter((name) => name.includes("-of-"))) {
      editTensors(join(folder, file), (own) => {
        for (const [name, tensor] of own) if (/^(vision_tower|mm_projector)/.test(name)) tensors.set(name, tensor);
      });
    }
    for (const [name, { dtype, shape, bytes }] of tensors) {
      if (!/embed_tokens|lm_head/.test(name)) continue;
      tensors.set(name, { dtype, shape: [2 * shape[0], shape[1]], bytes: Buffer.concat([bytes, bytes]) });
    }
  });
  for (const name of readdirSync(folder)) if (/-of-|index/.test(name)) rmSync(join(folder, name));

  const logits = [];
  for (const expectedTokens of [undefined, { prompt: 7, total: 200 }]) {
    await using model = await loadModel(folder, { expectedTokens });
    for (const seed of [1, 3]) logits.push((await reply(model, ask(noise(seed)))).logits);
  }
  expect(logits[0]).not.toEqual(logits[1]);
  expect(logits.slice(2)).toEqual(logits.slice(0, 2));
});

test("an image is computed and decoded once: not for the next turn, nor for another question", async () => {
  await using model = await loadModel(visionModel);
  const pixels = vi.fn(files["alpha.png"].image.pixels);
  const image = { type: "image", image: { ...files["alpha.png"].image, pixels } };
  const conversation = new Conversation(model.info.tokenizer, { messages: [], reasoning_effort: "none" });
  const computed = [];
  for (const content of [ask(image).messages[0].content, "And now?", [noise(1)]]) {
    const turn = conversation.ask(content);
    const { chat, computedImages } = await reply(model, turn.request, { promptIds: turn.promptIds });
    conversation.record(turn, chat);
    computed.push(computedImages);
  }
  computed.push((await reply(model, ask(image, "Total?"))).computedImages);
  expect(computed).toEqual([[0], [], [1], []]);
  expect(pixels).toHaveBeenCalledOnce();
});

test("the images of tools' results follow them into the order of the calls", async () => {
  await using model = await loadModel(visionModel, { reuseState: false });
  const calls = ["a", "b"].map((id) => ({ id, function: { name: "look", arguments: "{}" } }));
  const results = calls.map(({ id }, i) => ({ role: "tool", tool_call_id: id, content: [noise(2 * i + 1)] }));
  const logitsOf = async (run) => (await reply(model, [{ role: "assistant", tool_calls: calls }, ...run])).logits;
  expect(await logitsOf(results.toReversed())).toEqual(await logitsOf(results));
});

test("an image's placeholder is never drafted", async () => {
  const drafter = { begin: () => ({ propose: async () => [405, 405] }) };
  await using model = await loadModel(visionModel, { drafter });
  expect((await reply(model, ask(noise(1)))).chat.stats.draft.proposed).toBe(0);
});

test("without the tower's shard text runs, and an image fails alone until the shard is back", async () => {
  const { folder, shard } = copyOfModel();
  rmSync(shard);
  await using model = await loadModel(folder);
  await expect(reply(model, ask(noise(1)))).rejects.toThrow(/missing from/);
  expect((await reply(model, [{ role: "user", content: "Hi" }])).logits).toHaveLength(3);
  cpSync(visionModel, folder, { recursive: true, force: false });
  expect((await reply(model, ask(noise(1)))).computedImages).toEqual([0]);
});

test("verify covers the tower, and then a wrong byte in it is an error", async () => {
  const { folder, shard } = copyOfModel();
  const onWarning = vi.fn();
  expect((await verifyModel(folder, { onWarning })).damaged).toEqual([]);
  editTensors(shard, (tensors) => {
    tensors.get("vision_tower.encoder.blocks.0.wo.weight").bytes[100] ^= 1;
  });
  await using model = await loadModel(folder, { onWarning });
  await expect(reply(model, ask(noise(1)))).rejects.toThrow(/no good copy of vision_tower.encoder.blocks.0.wo/);
  expect(onWarning.mock.calls).toEqual([]);
  expect((await verifyModel(folder)).damaged).toMatchObject([{ path: shard }]);
  await placeModel(folder, { drives: [scratchFolder()], onWarning });
  expect(onWarning).toHaveBeenCalledWith(`${shard} fails the checksums recorded earlier. Run \`k3 verify\`.`);
});

test.each([
  ["tiny", /cannot take images or scanned pages: it has no preprocessor_config.json/, true],
  ["architectures/qwen3", /cannot take images or scanned pages: it is a qwen3 model, which has no vision tower/, false],
])("%s refuses images by name", async (name, message, canBeLifted) => {
  using info = await inspectModel(fixture(name));
  expect(info.hasVision).toBe(false);
  const error = await (async () => info.encodePrompt(ask(noise(1))))().catch((error) => error);
  expect(error.message).toMatch(message);
  // A batch keeps such a job for another run or worker.
  expect(isMachineLimit(error)).toBe(canBeLifted);
});

test("a wrong image part is refused at once", async () => {
  await using model = await loadModel(visionModel);
  const { image } = noise(1);
  for (const [part, message] of [
    [{ type: "image", image: { ...image, width: 111 } }, /1 to 4 bytes for each/],
    [{ type: "image", image: { ...image, height: 0 } }, /width and height/],
    [{ type: "image", image: Buffer.alloc(9) }, /width and height/],
    [{ type: "image", image, maxSide: 0 }, /maxSide/],
    [{ type: "image_url", image_url: { url: "data:," } }, /decodeChat/],
  ]) {
    expect(() => model.chat(ask(part))).toThrow(message);
    expect(() => model.chat(ask(part))).toThrow(RequestError);
  }
  expect(() => model.chat(ask(noise(1)), { promptIds: [1, 2] })).toThrow(/room for each image/);
});
