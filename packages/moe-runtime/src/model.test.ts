import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { verify } from "@k3-engine/expert-store";
import { expect, onTestFinished, test, vi } from "vitest";
import { goldenCases } from "../../../tools/golden.ts";
import { copyOfTiny, fixture, scratchFolder } from "../../../tools/test-data.ts";
import { MockHub, REPO } from "../../expert-store/src/hub/mock-hub.test-support.ts";
import { inspectModel, loadModel, ModelError, previewModel, RequestError } from "./index.ts";

const tiny = fixture("tiny");

async function textOf(generation) {
  let text = "";
  for await (const piece of generation) text += piece;
  return text;
}

/** Lets `edit` change a shard's parsed header and its data. `padding` shifts the data in the file. */
function editShard(path, edit, padding = 0) {
  const file = readFileSync(path);
  const end = 8 + Number(file.readBigUInt64LE());
  edit(JSON.parse(file.toString("utf8", 8, end)), file.subarray(end));
  file.writeBigUInt64LE(BigInt(end - 8 + padding));
  writeFileSync(path, Buffer.concat([file.subarray(0, end), Buffer.alloc(padding, " "), file.subarray(end)]));
}

test.each(goldenCases)("streams the oracle's text for $name", async (golden) => {
  await using model = await loadModel(tiny, { exact: true });
  const generation = model.generate(golden.text, { temperature: 0, maxTokens: 24 });
  expect(await textOf(generation)).toBe(Buffer.from(golden.greedyBytesHex, "hex").toString());
  expect(generation.tokens).toEqual(golden.greedyIds);
  expect(generation.finishReason).toBe(golden.stopsAtEos ? "stop" : "length");
});

test("a seed fixes the text, also when generations run at the same time", async () => {
  await using model = await loadModel(tiny);
  const run = (seed) => textOf(model.generate("pi", { seed, maxTokens: 12, ignoreEos: true }));
  const [first, other, again] = await Promise.all([run(1), run(2), run(1)]);
  expect(again).toBe(first);
  expect(await run(1)).toBe(first);
  expect(other).not.toBe(first);
});

test("the context limit ends a reply and refuses a longer prompt", async () => {
  await using model = await loadModel(tiny, { context: 5 });
  const generation = model.generate([1, 2, 3], { ignoreEos: true });
  await textOf(generation);
  expect([generation.tokens.length, generation.finishReason]).toEqual([2, "length"]);
  expect(() => model.generate([1, 2, 3, 4, 5, 6])).toThrow(/6 tokens.*limit is 5/);
});

test.each([
  [{ maxTokens: -1 }, "`maxTokens` to be a whole number"],
  [{ temperature: Number.NaN }, "`temperature`"],
  [{ topP: 1.5 }, "`topP`"],
  [{ topK: 0.5 }, "`topK`"],
  [{ repetitionPenalty: 0 }, "`repetitionPenalty`"],
  [{ seed: 0.5 }, "`seed`"],
  [{ ignoreEos: "false" }, "`ignoreEos` to be true or false"],
  [{ stop: "a".repeat(1001) }, "1 to 1000 characters"],
  [{ stop: Array(17).fill("a") }, "at most 16"],
  [{ continueFrom: [1e6] }, "`continueFrom`"],
  [{ max_tokens: 5 }, 'no option "max_tokens". Write `maxTokens`.'],
  [{ constructor: 5 }, 'no option "constructor". Its options are maxTokens, '],
])("generate and chat refuse option %#", async (options, words) => {
  await using model = await loadModel(tiny);
  const refusal = expect.objectContaining({ name: "RequestError", message: expect.stringContaining(words) });
  expect(() => model.generate("pi", options)).toThrow(refusal);
  expect(() => model.chat([{ role: "user", content: "pi" }], options)).toThrow(refusal);
});

test("every other entry refuses what it would not honour", async () => {
  await expect(loadModel(tiny, { state_folder: "a" })).rejects.toThrow("Write `stateFolder`");
  await expect(loadModel(tiny, { memory: "40" })).rejects.toThrow('a size such as "2GB"');
  await expect(loadModel(tiny, { expectedTokens: { reply: 5 } })).rejects.toThrow("{ prompt, total }");
  await expect(inspectModel(tiny, { exact: true })).rejects.toThrow('no option "exact"');
  await expect(previewModel(undefined, { exakt: true })).rejects.toThrow('no option "exakt"');
  await expect((await previewModel()).plan({ memroy: 1 })).rejects.toThrow('no option "memroy"');
  using info = await inspectModel(tiny);
  await expect(loadModel(info, { context: 5 })).rejects.toThrow("Give `context` to inspectModel");
  await using model = await loadModel(info);
  await expect(textOf(model.evaluate("pi", { seed: 1 }))).rejects.toThrow(RequestError);
  await expect(model.cursor().logitsAfter([1], { seed: 1 })).rejects.toThrow(RequestError);
});

test("a lower context lowers the memory that is required", async () => {
  await expect(loadModel(tiny, { context: 128, memory: "1MB" })).rejects.toThrow("for 128 tokens of context");
});

test("sizes may be written with their units", async () => {
  await using model = await loadModel(tiny, { memory: "0.9GB", cache: "64 KiB" });
  expect([model.plan.budgetBytes, model.plan.bytes.cache]).toEqual([9e8, 65_536]);
});

test("an abort stops a prompt between layers, and the model stays usable", async () => {
  await using model = await loadModel(tiny, { exact: true });
  const controller = new AbortController();
  const shares = [];
  const onPromptProgress = (share) => shares.push(share) === 2 && controller.abort(new Error("enough"));
  await expect(textOf(model.generate("pi", { signal: controller.signal, onPromptProgress }))).rejects.toThrow("enough");
  expect(shares).toEqual([1 / 8, 2 / 8]);

  const generation = model.generate("pi", { temperature: 0, maxTokens: 24 });
  await textOf(generation);
  expect(generation.tokens).toEqual(goldenCases[0].greedyIds);
});

test("disposal ends a running generation", async () => {
  const model = await loadModel(tiny);
  const running = expect(textOf(model.generate("pi", { ignoreEos: true }))).rejects.toThrow(/disposed/);
  await model[Symbol.asyncDispose]();
  await running;
  expect(() => model.generate("pi")).toThrow(/disposed/);
});

test("without a tokenizer, ids work and text is refused", async () => {
  const folder = copyOfTiny();
  for (const file of ["tiktoken.model", "tokenizer_config.json"]) rmSync(join(folder, file));
  await using model = await loadModel(folder, { exact: true });
  const generation = model.generate(goldenCases[0].promptIds, { temperature: 0, maxTokens: 3 });
  expect(await textOf(generation)).toBe("");
  expect(generation.tokens).toEqual(goldenCases[0].greedyIds.slice(0, 3));
  expect(() => model.generate("pi")).toThrow(/no tokenizer/);
});

test.each([true, false])("shards with an unpadded header give the same tokens (exact: %s)", async (exact) => {
  const folder = copyOfTiny();
  for (const shard of [1, 2, 4, 9])
    editShard(join(folder, `model-0000${shard}-of-000011.safetensors`), () => {}, shard);
  const texts = [];
  for (const source of [tiny, folder]) {
    await using model = await loadModel(source, { exact });
    texts.push(await textOf(model.generate("pi", { temperature: 0, maxTokens: 12 })));
  }
  expect(texts[1]).toBe(texts[0]);
});

test("once checksums are recorded, a flipped bit in the trunk is an error with its file", async () => {
  // Checksums belong to the weights, so they would apply to the other tests' copies too.
  vi.stubEnv("XDG_STATE_HOME", scratchFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  const folder = copyOfTiny();
  using info = await inspectModel(folder);
  await verify(folder, info.layout);
  const name = "language_model.model.layers.1.self_attn.k_proj.weight";
  editShard(join(folder, "model-00002-of-000011.safetensors"), (header, data) => {
    data[header[name].data_offsets[1] - 2] ^= 1;
  });
  await expect(loadModel(folder)).rejects.toThrow(/no good copy of .*k_proj.*model-00002-of-000011/s);
});

test("a scale byte of 255 is reported with its file", async () => {
  const folder = copyOfTiny();
  editShard(join(folder, "model-00003-of-000011.safetensors"), (header, data) => {
    for (const name in header) if (name.endsWith("w2.weight_scale")) data[header[name].data_offsets[0] + 5] = 255;
  });
  await using model = await loadModel(folder);
  await expect(textOf(model.generate("pi"))).rejects.toThrow(
    /layer 2 in .*model-00003-of-000011.safetensors is corrupt/,
  );
});

test.each([
  [{ hidden_size: 100 }, /hidden_size.*32/],
  [{ num_expert_group: 8 }, /num_expert_group/],
  [{ kv_lora_rank: undefined }, /kv_lora_rank/],
  [{ v_head_dim: 5 }, /multiple of 32/],
])("a config with %j is refused by name", async (change, message) => {
  const folder = copyOfTiny();
  const config = JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));
  writeFileSync(
    join(folder, "config.json"),
    JSON.stringify({ ...config, text_config: { ...config.text_config, ...change } }),
  );
  await expect(loadModel(folder)).rejects.toThrow(ModelError);
  await expect(loadModel(folder)).rejects.toThrow(message);
});

test("a hub name is downloaded once, and a model that cannot run is refused before its weights are", async () => {
  const files = Object.fromEntries(readdirSync(tiny).map((name) => [name, readFileSync(join(tiny, name))]));
  async function useHub(served) {
    const hub = await MockHub.start(served);
    const env = { HF_ENDPOINT: hub.endpoint, HF_HOME: scratchFolder(), HF_HUB_CACHE: "" };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    return hub;
  }
  onTestFinished(() => void vi.unstubAllEnvs());

  const hub = await useHub(files);
  const onDownload = vi.fn();
  await using model = await loadModel(REPO, { exact: true, onDownload });
  const generation = model.generate("pi", { temperature: 0, maxTokens: 3 });
  await textOf(generation);
  expect([generation.tokens, onDownload.mock.calls.length > 0]).toEqual([goldenCases[0].greedyIds.slice(0, 3), true]);
  hub.takeFetches();
  await using _again = await loadModel(REPO);
  expect(hub.takeFetches()).toEqual([]);

  const other = await useHub({ ...files, "config.json": Buffer.from('{"model_type": "other"}') });
  await expect(loadModel(REPO)).rejects.toThrow(ModelError);
  expect(other.takeFetches().filter((fetch) => /\.safetensors( |$)/.test(fetch))).toEqual([]);
});
