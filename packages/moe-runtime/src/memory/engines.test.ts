import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { userFolder } from "@k3-engine/expert-store/internal";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture } from "../../../../tools/test-data.ts";
import { announceEngine, readNote, runningEngines } from "./engines.ts";

const sample = fixture("formats/engine.json");

function plant(bytes) {
  const folder = join(userFolder("state"), "engines", encodeURIComponent(hostname()));
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "1-0.json"), bytes);
  return join(folder, "1-0.json");
}

test("the sample of version 1 is read whole", async () => {
  expect(await readNote(sample)).toEqual({ pid: expect.any(Number), started: expect.any(String), plannedBytes: 60e9 });
});

test("a later version's note costs a warning, and stays", async () => {
  const [path, warn] = [plant('{"version":2}'), vi.fn()];
  expect(await runningEngines(warn)).toEqual([]);
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/1-0.json: expected version 1, found 2/)]]);
  expect(existsSync(path)).toBe(true);
});

test("a damaged note neither counts nor hides a sound one", async () => {
  using _own = await announceEngine(5e9);
  const bytes = readFileSync(sample);
  const texts = damagedJson(JSON.parse(bytes)).map((json) => JSON.stringify(json));
  const property = fc.asyncProperty(fc.oneof(texts, damagedBytes(bytes)), async (damaged) => {
    plant(damaged);
    expect(await runningEngines()).toMatchObject([{ pid: process.pid, plannedBytes: 5e9 }]);
  });
  await fc.assert(property, fuzzing(100));
});
