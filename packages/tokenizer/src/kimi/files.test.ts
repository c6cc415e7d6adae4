import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { loadTokenizer } from "../index.ts";

const RANKS = "tiktoken.model";
const CONFIG = "tokenizer_config.json";
const pointer = () => `version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 2795286\n`;
const firstLines = (count) => (text) => `${text.split("\n").slice(0, count).join("\n")}\n`;

function folderWith(changed, change) {
  const folder = scratchFolder();
  for (const name of [RANKS, CONFIG]) {
    const original = readFileSync(fixture(`tiny/${name}`), "utf8");
    const text = name === changed ? change(original) : original;
    if (text !== undefined) writeFileSync(join(folder, name), text);
  }
  return folder;
}

test("needs only its two files, and takes a config saved on Windows", async () => {
  using tokenizer = await loadTokenizer(folderWith(CONFIG, (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`));
  expect(tokenizer.vocabularySize).toBe(640);
});

test.each([
  [RANKS, "missing", () => undefined, "no such file"],
  [RANKS, "empty", () => "", "an empty file"],
  [RANKS, "a pointer", pointer, "git lfs pull"],
  [RANKS, "in CRLF", (text) => text.replaceAll("\n", "\r\n"), "found CRLF"],
  [RANKS, "cut in a line", (text) => text.slice(0, -2), "rank 383 on line 384"],
  [RANKS, "one line short", firstLines(383), "found [PAD] at 639"],
  [RANKS, "short of bytes", firstLines(100), "every byte"],
  [RANKS, "repeating a token", (text) => text.replace("Ig== 1", "IQ== 1"), "on line 2"],
  [CONFIG, "missing", () => undefined, "no such file"],
  [CONFIG, "a pointer", pointer, "git lfs pull"],
  [CONFIG, "cut", (text) => text.slice(0, 100), "cut short"],
  [CONFIG, "without tokens", () => "{}", "no such table"],
  [CONFIG, "repeating a name", (text) => text.replace("<|sep|>", "<|open|>"), "one id for <|open|>"],
  [CONFIG, "another model's", (text) => text.replace("<|sep|>", "<|im_middle|>"), "the token <|sep|>"],
])("names %s when it is %s", async (name, _, change, message) => {
  const folder = folderWith(name, change);
  await expect(loadTokenizer(folder)).rejects.toThrow(message);
  await expect(loadTokenizer(folder)).rejects.toThrow(join(folder, name));
});
