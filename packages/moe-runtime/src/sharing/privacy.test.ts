// Who may start from whose state, and what reaches the disk.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { testEngine } from "../engine/engine.test-support.ts";
import { StateFiles } from "../state/files.ts";
import { Batcher } from "./batcher.ts";
import { idsOf } from "./replies.test-support.ts";

const prompt = idsOf(1, 40);

/** Sends `prompt` once for each of the options, a group at a time, to a batcher of its own. Returns the cached tokens. */
async function run(engine, folder, ...groups) {
  const [{ backend }, { layout }] = [engine, engine.ledger];
  const archive = await StateFiles.open({ folder, maxBytes: 1e9, key: Buffer.alloc(32), layout, backend });
  const batcher = new Batcher(engine, { archive });
  const ask = async (options) => {
    using job = batcher.join({ signal: new AbortController().signal, ...options });
    await job.advance(prompt);
    return job.cachedTokens;
  };
  const cached = [];
  for (const group of groups) cached.push(...(await Promise.all([group].flat().map(ask))));
  await batcher.close();
  return cached;
}

test.each(["tiny", "architectures/qwen3-moe"])("%s shares states only within a salt", async (name) => {
  const [engine, folder] = [await testEngine(fixture(name), false), scratchFolder()];
  const [a, b, empty, c] = ["\ud800", "\ud801", "", "c"].map((cacheSalt) => ({ cacheSalt }));
  // In one pass, from memory, and from files.
  expect(await run(engine, folder, [a, b, a])).toEqual([0, 0, 39]);
  expect(await run(engine, scratchFolder(), a, {}, empty, b, a, {})).toEqual([0, 0, 0, 0, 39, 39]);
  expect(await run(engine, folder, {}, c, a, b)).toEqual([0, 0, 39, 39]);
});

test.each(["tiny", "architectures/qwen3-moe"])("%s keeps a state that must not be saved in memory", async (name) => {
  const [engine, folder] = [await testEngine(fixture(name), false), scratchFolder()];
  const unsaved = { saveState: false };
  expect(await run(engine, folder, [unsaved, unsaved], unsaved)).toEqual([0, 39, 39]);
  expect(readdirSync(folder)).toEqual([]);
  expect(await run(engine, folder, unsaved, {})).toEqual([0, 39]);
  expect(readdirSync(folder)).toHaveLength(1);
});
