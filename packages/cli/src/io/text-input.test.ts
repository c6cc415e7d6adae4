import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { inputLines, readText } from "./text-input.ts";

const TEXT = " Café 漢 🙂\0\ufeff\r\n\n";
const utf16 = (text) => Buffer.from(text, "utf16le");

function saved(bytes) {
  const path = join(scratchFolder(), "prompt.txt");
  writeFileSync(path, bytes);
  return path;
}

test.each([
  ["UTF-8", TEXT],
  ["UTF-8 with a mark", `\ufeff${TEXT}`],
  ["UTF-16LE", utf16(`\ufeff${TEXT}`)],
  ["UTF-16BE", utf16(`\ufeff${TEXT}`).swap16()],
])("reads %s and changes nothing else", async (_, bytes) => {
  expect(await readText(saved(bytes), 100)).toBe(TEXT);
});

test.each([
  ["other bytes", Buffer.from("ok\nCafé\n", "latin1")],
  ["other bytes", utf16("\ufeffHello").subarray(0, -1)],
  ["zeros, as in UTF-16 without a byte order mark", utf16("Hello")],
  ["zeros", Buffer.from("fffe000041000000", "hex")],
])("refuses %s", async (found, bytes) => {
  const path = saved(bytes);
  await expect(readText(path, 100)).rejects.toThrow(`in ${path}, found ${found}`);
});

test("names a path that is not a file", async () => {
  const folder = scratchFolder();
  await expect(readText(join(folder, "gone.txt"), 100)).rejects.toThrow("gone.txt, found no such file");
  await expect(readText(folder, 100)).rejects.toThrow(`${folder}, found a folder`);
});

test("a text may be as long as its limit, and no longer", async () => {
  expect(await readText(saved("漢".repeat(100_000)), 100_000)).toHaveLength(100_000);
  await expect(readText(saved("a".repeat(100_001)), 100_000)).rejects.toThrow("at most 100,000 characters");
});

test("lines may end in CRLF, also across pieces, and U+2028 ends none", async () => {
  const pieces = ["1\r", "\n\r\n \na\u2028", "b\r3"].map((text) => Buffer.from(text));
  const stdin = vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from(pieces));
  onTestFinished(() => stdin.mockRestore());
  const lines = [];
  for await (const { line, text } of inputLines(100)) lines.push(`${line}: ${text}`);
  expect(lines).toEqual(["1: 1", "4: a\u2028b", "5: 3"]);
});
