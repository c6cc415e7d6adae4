import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { mapJsonLines, readText } from "./text-input.ts";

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
  expect(await readText(saved(bytes))).toBe(TEXT);
});

test.each([
  ["other bytes on line 2", Buffer.from("ok\nCafé\n", "latin1")],
  ["UTF-16 that is cut short", utf16("\ufeffHello").subarray(0, -1)],
  ["what looks like UTF-16 without a byte order mark", utf16("Hello")],
  ["UTF-32", Buffer.from("fffe000041000000", "hex")],
])("refuses %s", async (found, bytes) => {
  const path = saved(bytes);
  await expect(readText(path)).rejects.toThrow(`in ${path}, found ${found}`);
});

test("names a path that is not a file", async () => {
  const folder = scratchFolder();
  await expect(readText(join(folder, "gone.txt"))).rejects.toThrow("gone.txt, found no such file");
  await expect(readText(folder)).rejects.toThrow(`${folder}, found a folder`);
});

test("JSON Lines may have CRLF, blank lines and no last newline, and U+2028 ends no line", () => {
  expect(mapJsonLines('1\r\n\r\n \n\ufeff"a\u2028b"\n3', (value) => value)).toEqual([1, "a\u2028b", 3]);
  expect(() => mapJsonLines("1\r\n\r\n{", (value) => value)).toThrow("Line 3: Expected JSON");
});
