import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../../tools/fuzz.ts";
import { fixture } from "../../../../../tools/test-data.ts";
import { summarizeTrace, summaryToHtml, summaryToText, traceToPerfetto } from "../index.ts";
import { linesOf } from "../traced.test-support.ts";
import { readTrace } from "./read-trace.ts";

// Of simulated drives, one of which fails.
const sample = readFileSync(fixture("formats/trace.jsonl"), "utf8");
const records = sample
  .trimEnd()
  .split("\n")
  .map((line) => JSON.parse(line));

async function all(parts) {
  const list = [];
  for await (const part of parts) list.push(part);
  return list;
}

test("the sample, which has every type of record, is read whole, and a newer one is refused", async () => {
  expect(new Set(records.map(({ type }) => type)).size).toBe(7);
  expect((await all(readTrace([sample]))).flat()).toEqual(records);
  const summary = await summarizeTrace([sample]);
  expect(summary).toMatchObject({ complete: true, barriers: 2, passes: { oneRow: { passes: 1, bytes: 8e6 } } });
  await expect(summarizeTrace([sample.replace('"version":1', '"version":2')])).rejects.toThrow("found version 2");
});

test("a damaged trace gives every kind of report, or an error that says what was expected", async () => {
  const lines = (json) => (Array.isArray(json) ? json : [json]).map((record) => `${JSON.stringify(record)}\n`).join("");
  const traces = fc.oneof(damagedBytes(Buffer.from(sample)), { arbitrary: damagedJson(records).map(lines), weight: 3 });
  const property = fc.asyncProperty(traces, async (trace) => {
    const summary = await summarizeTrace([trace]).catch((error) => {
      if (error.name !== "Error" || !error.message.startsWith("Expected ")) throw error;
    });
    if (!summary) return;
    expect(summaryToText(summary)).toMatch(/\.\n$/);
    expect(summaryToHtml(summary).length).toBeLessThan(200_000);
    expect(JSON.parse((await all(traceToPerfetto([trace]))).join("")).traceEvents.length).toBeGreaterThan(0);
  });
  const examples = [
    linesOf([], [{ type: "end", atMs: 2 ** 52 }]),
    linesOf(["a"], [{ type: "end", atMs: 5e-324 }]),
    [...linesOf(["a"], []), `{"type":"end","atMs":${"[".repeat(100_000)}${"]".repeat(100_000)}}\n`],
  ];
  await fc.assert(property, { ...fuzzing(300), examples: examples.map((parts) => [parts.join("")]) });
});
