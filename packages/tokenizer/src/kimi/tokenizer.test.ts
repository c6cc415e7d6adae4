import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { loadTokenizer } from "../index.ts";
import { cutLongText, splitPieces } from "./split.ts";

const tokenizer = await loadTokenizer(fixture("tiny"));
const golden = JSON.parse(readFileSync(fixture("tiny-expected/cases.json"), "utf8")).cases;

test("special ids follow the ranks", () => {
  expect(tokenizer.vocabularySize).toBe(640);
  expect(tokenizer.stopTokens).toEqual([386]);
  expect(tokenizer.encode("[BOS]!<|reserved_token_392|>[PAD]", { allowSpecial: true })).toEqual([384, 0, 392, 639]);
  expect(tokenizer.decode([384, 0, 392, 639])).toBe("[BOS]!<|reserved_token_392|>[PAD]");
  expect(Math.max(...tokenizer.encode("[BOS]<|end_of_msg|>"))).toBeLessThan(384);
});

test.each(golden)("encodes and decodes the golden case $name", ({ text, promptIds, greedyIds, greedyBytesHex }) => {
  expect(tokenizer.encode(text)).toEqual(promptIds);
  // This output is noise, and often not UTF-8.
  const generated = greedyIds.filter((id) => id !== 386);
  const expected = Buffer.from(greedyBytesHex, "hex").toString();
  const decoder = tokenizer.decoder();
  expect(tokenizer.decode(generated)).toBe(expected);
  expect(generated.map((id) => decoder.push(id)).join("") + decoder.flush()).toBe(expected);
});

test("streaming never splits a character, and keeps a byte order mark", () => {
  const text = "\ufeff𠮷é漢🧑🏿‍🚀";
  const decoder = tokenizer.decoder();
  const pieces = tokenizer.encode(text).map((id) => decoder.push(id));
  expect(pieces).toContain("");
  expect(pieces.filter(Boolean)).toEqual([...text]);
  expect(decoder.flush()).toBe("");
});

test("half a character becomes U+FFFD", () => {
  const decoder = tokenizer.decoder();
  expect(decoder.push(tokenizer.encode("𠮷")[0])).toBe("");
  expect(decoder.flush()).toBe("\ufffd");
  expect(tokenizer.encode("a\ud83d")).toEqual(tokenizer.encode("a\ufffd"));
});

test("long text is cut by code points", () => {
  const lengths = (text) => [...cutLongText(text)].map((part) => [...part].length);
  expect(lengths("🙂".repeat(25_000))).toEqual([25_000]);
  expect(lengths(`a ${"🙂".repeat(50_001)}`)).toEqual([25_002, 25_000, 1]);
  expect(lengths(" \x1c".repeat(12_501))).toEqual([25_000, 2]);
  expect(lengths("🙂 ".repeat(200_001))).toEqual([400_000, 2]);
});

test("characters are classed as in Unicode 16, whatever Node has", () => {
  expect(splitPieces("中\u{323b0}")).toEqual(["中", "\u{323b0}"]);
  expect(splitPieces("1\u{11de0}")).toEqual(["1", "\u{11de0}"]);
  expect(splitPieces("\u0295Ab")).toEqual(["\u0295", "Ab"]);
});

test.each([-1, 640, 1.5, Number.NaN])("refuses the id %d", (id) => {
  expect(() => tokenizer.decode([id])).toThrow(`from 0 to 639, found ${id}`);
  expect(() => tokenizer.decoder().push(id)).toThrow(RangeError);
});

test("cannot be used after disposal", async () => {
  const disposed = await loadTokenizer(fixture("tiny"));
  disposed[Symbol.dispose]();
  expect(() => disposed.encode("a")).toThrow("disposed");
});
