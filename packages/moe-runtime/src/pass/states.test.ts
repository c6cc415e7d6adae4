// A layer with a window of the last rows and one cache entry for each three tokens.
import { createReferenceBackend, type Tensor } from "@k3-engine/kernels";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { Queue } from "../compute/queue.ts";
import { Scratch } from "../compute/scratch.ts";
import { StateFiles } from "../state/files.ts";
import { Sequence } from "../state/sequence.ts";
import { Cache, StateLayout, Window } from "../state/state.ts";
import { pool } from "./attention.ts";
import { Pass } from "./pass.ts";
import { commit } from "./segment.ts";

const [window, pooled] = [new Window(3, 2), new Cache(1, 3)];
const layout = new StateLayout([window, pooled]);
const backend = createReferenceBackend();
const text = Array.from({ length: 300 }, (_, i) => 1 + ((i * i) % 17));
const entriesOf = (length) =>
  Array.from({ length: Math.floor(length / 3) }, (_, i) => text[3 * i] + text[3 * i + 1] + text[3 * i + 2]);

/** Each entry is the mean of its group's tokens, of which the window holds the earlier two. Returns the sums. */
async function run(segment) {
  using scratch = new Scratch(backend);
  const queue = new Queue(backend, scratch, true);
  const pass = new Pass([{ logitRows: 1, ...segment }], queue, undefined);
  const [values, gates] = [segment.tokens, segment.tokens.map(() => 0)].map((x) =>
    queue.write(Float32Array.from(x), 1),
  );
  let cache: Tensor;
  pass.append(pooled, pool(pass, values, gates, window), (entries) => (cache = entries));
  const entries = cache.rows > 0 ? [...(await queue.read(cache))].map((mean) => Math.round(3 * mean)) : [];
  await queue.finish();
  commit(segment);
  return entries;
}

test("any cuts, wrong drafts and forks leave the same state", async () => {
  const step = fc.record({
    rows: fc.integer({ min: 1, max: 90 }),
    right: fc.nat(4),
    wrong: fc.nat(4),
    fork: fc.boolean(),
  });
  const property = fc.asyncProperty(fc.array(step, { minLength: 5, maxLength: 9 }), async (steps) => {
    let [sequence, origin, start] = [new Sequence(backend, layout), undefined, 0];
    for (const { rows, right, wrong, fork } of steps) {
      const end = start + rows + right;
      if (end >= text.length) break;
      const snapshots = fork ? [{ sequence: new Sequence(backend, layout), length: start + Math.ceil(rows / 2) }] : [];
      const tokens = [...text.slice(start, end), ...Array(wrong).fill(99)];
      const entries = await run({ sequence, tokens, origin, snapshots, draftRows: right + wrong });
      expect(entries.slice(0, Math.floor(end / 3))).toEqual(entriesOf(end));
      sequence.rewind(end);
      [origin] = snapshots;
      [sequence, start] = origin ? [new Sequence(backend, layout), origin.length] : [sequence, end];
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 60 });
});

test.each([1, 2, 3, 260])("a state of %i tokens is saved, and serves no shorter prefix", async (length) => {
  const options = { folder: scratchFolder(), maxBytes: 1e6, key: Buffer.alloc(32), layout, backend };
  using saved = new Sequence(backend, layout);
  await run({ sequence: saved, tokens: text.slice(0, length) });
  expect(saved.bytes).toBe(layout.bytes(length));
  await (await StateFiles.open(options)).save(saved);

  const files = await StateFiles.open(options);
  expect(files.find({ tokens: text.slice(0, length), digests: [] }, 0)).toBeUndefined();
  using sequence = new Sequence(backend, layout);
  expect(await files.find({ tokens: text, digests: [] }, 0).load(sequence)).toBe(true);
  expect(await run({ sequence, tokens: text.slice(length) })).toEqual(entriesOf(text.length));
});
