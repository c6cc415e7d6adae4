import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { externalData, fixture } from "../../../../tools/test-data.ts";
import { loadTokenizer } from "../index.ts";
import { hubFile, hubFolder } from "./hub.test-support.ts";

const small = ["split", "digits", "prepend", "metaspace"].map((name) => [name, fixture(`tokenizer/hub/${name}`)]);
const real = ["SmolLM2-135M-Instruct", "granite-3.1-1b-a400m-instruct"].map((name) => [
  name,
  externalData(`hub-tokenizers/${name}`),
]);
const streamed = (decoder, ids) => [...ids.map((id) => decoder.push(id)), decoder.flush()];

afterEach(() => vi.useRealTimers());

describe.each([...small, ...real])("%s, against transformers", (_, folder) => {
  const cases = () => JSON.parse(readFileSync(join(folder, "cases.json"), "utf8"));

  test.skipIf(!folder)("encodes and decodes texts", { timeout: 120_000 }, async () => {
    using tokenizer = await loadTokenizer(folder);
    for (const { text, ids, plainIds = ids, decoded = text } of cases().texts) {
      const label = JSON.stringify(text.slice(0, 80));
      expect.soft(tokenizer.encode(text, { allowSpecial: true }).join(), label).toBe(ids.join());
      if (text.length > 10_000) continue;
      expect.soft(tokenizer.encode(text), label).toEqual(plainIds);
      expect.soft(tokenizer.decode(ids), label).toBe(decoded);
      expect.soft(streamed(tokenizer.decoder(), ids).join(""), label).toBe(decoded);
    }
  });

  test.skipIf(!folder)("encodes chats", async () => {
    using tokenizer = await loadTokenizer(folder);
    const { today, chats } = cases();
    vi.setSystemTime(new Date(`${today}T12:00`));
    for (const { request, ids } of chats) expect(tokenizer.encodeChat(request), JSON.stringify(request)).toEqual(ids);
  });
});

test.each(small)("%s streams any ids as it decodes them", async (_, folder) => {
  using tokenizer = await loadTokenizer(folder);
  const ids = Array.from({ length: 3000 }, (_, at) => (at * at * 31 + at * 7919) % tokenizer.vocabularySize);
  expect(streamed(tokenizer.decoder(), ids).join("")).toBe(tokenizer.decode(ids));
  expect(streamed(tokenizer.decoder(), tokenizer.encode("\u{1fae0}"))).toContain("\u{1fae0}");
  expect(tokenizer.encode("a\ud800")).toEqual(tokenizer.encode("a\ufffd"));
});

test.each(["prepend", "metaspace"])("%s keeps the leading space of a continuation only", async (name) => {
  using tokenizer = await loadTokenizer(hubFolder(name));
  const ids = tokenizer.encode("two words").slice(1);
  expect(tokenizer.decode(ids)).toBe("two words");
  expect(streamed(tokenizer.decoder(), ids).join("")).toBe("two words");
  expect(streamed(tokenizer.decoder({ continuation: true }), ids).join("")).toBe(" two words");
});

test("stops at the config's end token and at those of generation_config.json", async () => {
  using tokenizer = await loadTokenizer(hubFolder("split", { "generation_config.json": '{"eos_token_id":[7]}' }));
  expect(tokenizer.stopTokens).toEqual([...tokenizer.encode("<|end|>", { allowSpecial: true }), 7]);
});

const original = hubFile("split", "tokenizer.json");
const changed = (fields) => JSON.stringify({ ...JSON.parse(original), ...fields });

test.each([
  ["tokenizer.json", "cut", original.slice(0, 500), "cut short"],
  ["tokenizer.json", "a pointer", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"],
  ["tokenizer.json", "without a model", "{}", "a wrong model"],
  ["tokenizer.json", "WordPiece", changed({ model: { type: "WordPiece" } }), "a WordPiece model"],
  ["tokenizer.json", "for speech", changed({ decoder: { type: "CTC" } }), "the decoder CTC"],
  ["tokenizer_config.json", "missing", undefined, "no such file"],
  ["tokenizer_config.json", "wrong", '{"chat_template":3}', "a wrong chat_template"],
])("names %s when it is %s", async (file, _, text, message) => {
  const folder = hubFolder("split", { [file]: text });
  await expect(loadTokenizer(folder)).rejects.toThrow(message);
  await expect(loadTokenizer(folder)).rejects.toThrow(join(folder, file));
});
