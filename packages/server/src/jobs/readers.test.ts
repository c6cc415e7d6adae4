import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { JobFile, MAX_LINE_BYTES } from "./job-file.ts";
import { chatJob, completionJob } from "./jobs.test-support.ts";
import { Journal } from "./journal.ts";
import { Output } from "./output.ts";

// U+0A0D and U+0D0A hold the bytes of line ends in UTF-16, and the long line spans several reads.
const lines = [
  chatJob("ü", "Grüße \u0a0d\u0d0a \u2028 😀"),
  completionJob("long", "é😀".repeat(30_000)),
  chatJob("c", "x"),
];
const clean = `${lines.join("\n")}\n`;

function entriesOf(contents: string | Buffer, path = join(scratchFolder(), "in.jsonl")) {
  writeFileSync(path, contents);
  using file = new JobFile(path);
  return Array.from(file.lines(), (line) => ({ line: line.number, ...file.entryOf(line) }));
}

test.each([
  ["a byte order mark", `\uFEFF${clean}`, [1, 2, 3]],
  ["CRLF", clean.replaceAll("\n", "\r\n"), [1, 2, 3]],
  ["CR", clean.replaceAll("\n", "\r"), [1, 2, 3]],
  ["blank lines", `\n${lines.join("\r\n \t\r\n")}\n\n`, [2, 4, 6]],
  ["no last newline", clean.trimEnd(), [1, 2, 3]],
  ["the marks of joined files", lines.map((line) => `\uFEFF${line}\n`).join(""), [1, 2, 3]],
  ["UTF-16LE", Buffer.from(`\uFEFF${lines.join("\r\n")}`, "utf16le"), [1, 2, 3]],
  ["UTF-16BE", Buffer.from(`\uFEFF${clean}`, "utf16le").swap16(), [1, 2, 3]],
])("a file with %s holds the same jobs", (_, contents, numbers) => {
  const want = entriesOf(clean);
  expect(want.map(({ job }) => job.body)).toEqual(lines.map((line) => JSON.parse(line).body));
  expect(entriesOf(contents)).toEqual(want.map(({ job }, at) => ({ fileBytes: 0, job, line: numbers[at] })));
});

test("a job's id, and so its seed, depends only on what can change the answer", () => {
  const idOf = (more) => entriesOf(chatJob("a", "x", more))[0].job.id;
  const id = idOf({ n: 2, top_p: 1 });
  expect(idOf({ top_p: 1, n: 2, messages: [{ content: "x", role: "user" }] })).toBe(id);
  expect(idOf({ n: 2, top_p: 1, model: "gpt", stream: true, seed: null })).toBe(id);
  expect(idOf({ n: 2, top_p: 0.5 })).not.toBe(id);
  expect(idOf({ tools: [{ a: 1, b: 2 }] })).not.toBe(idOf({ tools: [{ b: 2, a: 1 }] }));
});

test("bytes that are not text, or too many, spoil their own line", () => {
  const codesOf = (contents) => entriesOf(contents).map(({ fault }) => fault?.body.error.code);
  const good = `${lines[2]}\n`;
  expect(codesOf(Buffer.from(`${chatJob("a", "café")}\n${good}`, "latin1"))).toEqual(["invalid_encoding", undefined]);
  expect(() => codesOf(Buffer.from(`\uFEFF${good}${good}`, "utf16le").subarray(0, -1))).toThrow("Expected UTF-16 text");
  expect(codesOf(`${"x".repeat(MAX_LINE_BYTES + 1)}\n${good}`)).toEqual(["line_too_long", undefined]);
  expect(() => codesOf(Buffer.from(good, "utf16le"))).toThrow("UTF-16 without a byte order mark");
  expect(() => codesOf(JSON.stringify([JSON.parse(good)], null, 2))).toThrow("a JSON array");
  expect(() => codesOf(Buffer.from([255, 254, 0, 0, 123, 0, 0, 0]))).toThrow("UTF-32");
});

const damagedLine = (line: string) =>
  fc.oneof(
    damagedBytes(Buffer.from(line)),
    damagedJson(JSON.parse(line)).map((value) => Buffer.from(JSON.stringify(value))),
  );

test("a line with random damage is a fault or exactly what it says, and spares its neighbours", () => {
  const path = join(scratchFolder(), "in.jsonl");
  const want = entriesOf(lines[2])[0].job;
  let faults = 0;
  fc.assert(
    fc.property(damagedLine(lines[0]), (bytes) => {
      const entries = entriesOf(
        Buffer.concat([Buffer.from(`${lines[2]}\n`), bytes, Buffer.from(`\n${lines[2]}`)]),
        path,
      );
      expect([entries.shift().job, entries.pop().job]).toEqual([want, want]);
      for (const { job, fault } of entries) {
        if (fault) faults++;
        else expect(job.body).toEqual(JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes)).body);
      }
    }),
    fuzzing(500),
  );
  expect(faults).toBeGreaterThan(200);
});

test("a journal with random damage gives the start of its tokens, and never a wrong one", () => {
  const output = join(scratchFolder(), "out.jsonl");
  const tokens = Array.from({ length: 20 }, (_, token) => ({ choice: 0, token }));
  using journal = new Journal(output);
  journal.start("model", new Map([["job", { now: "", tokens: [] }]]));
  for (const token of tokens) journal.add("job", token);
  const lengths = new Set();
  fc.assert(
    fc.property(damagedBytes(readFileSync(journal.path)), (bytes) => {
      writeFileSync(journal.path, bytes);
      let read = [];
      try {
        read = new Journal(output).jobs.get("job")?.tokens ?? [];
      } catch (error) {
        expect(error.message).toMatch(/^Expected version 2/);
      }
      expect(read).toEqual(tokens.slice(0, read.length));
      lengths.add(read.length);
    }),
    fuzzing(500),
  );
  expect(lengths.size).toBeGreaterThanOrEqual(tokens.length);
});

test("an output with random damage is read or refused, and is left as it is", () => {
  const path = join(scratchFolder(), "out.jsonl");
  const [whole, last] = readFileSync(fixture("formats/results.jsonl"), "utf8").split(/(?<=\n)/);
  fc.assert(
    fc.property(damagedLine(last), (bytes) => {
      const contents = Buffer.concat([Buffer.from(whole), bytes]);
      writeFileSync(path, contents);
      try {
        using output = new Output(path);
        expect([...output.written.values()][0].customId).toBe(JSON.parse(whole).custom_id);
      } catch (error) {
        expect(error.message).toMatch(/^Expected .* to hold results of this input/);
      }
      expect(readFileSync(path).equals(contents)).toBe(true);
    }),
    fuzzing(300),
  );
});
