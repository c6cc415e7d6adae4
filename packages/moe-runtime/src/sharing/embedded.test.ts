// Prompts with rows that stand in for some tokens' embeddings, as an image's do.
import { describe, expect, test, vi } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bits, feed, testEngine } from "../engine/engine.test-support.ts";
import { StateFiles } from "../state/files.ts";
import { readEmbeddings } from "../weights/embedding.ts";
import { Batcher } from "./batcher.ts";
import { idsOf } from "./replies.test-support.ts";

const [before, after] = [idsOf(1, 3), idsOf(2, 3)];
const prompt = [...before, ...Array(36).fill(7), ...after];

describe.each(["tiny", "architectures/qwen3-moe"])("%s", (name) => {
  /** An "image" is the embeddings of other tokens, so a plain prompt of those gives the right logits. */
  async function setUp() {
    const engine = await testEngine(fixture(name), false, undefined, { plan: { passRows: 20 } });
    const { store, architecture, backend } = engine;
    const images = [];
    for (const seed of [3, 4]) {
      const tokens = idsOf(seed, 36);
      const values = vi.fn(() => readEmbeddings(store, architecture.embedding, tokens));
      const want = bits(await feed(engine, [[...before, ...tokens, ...after]])).at(-1);
      images.push({ start: 3, length: 36, sha256: `${seed}`.repeat(64), values, want });
    }
    const files = {
      folder: scratchFolder(),
      maxBytes: 1e9,
      key: Buffer.alloc(32),
      layout: engine.ledger.layout,
      backend,
    };
    return { images, start: async () => new Batcher(engine, { archive: await StateFiles.open(files) }) };
  }

  async function cachedTokens(batcher, image) {
    using task = batcher.join({ signal: new AbortController().signal, embedded: [image] });
    expect(bits((await task.advance(prompt)).logits)).toEqual([image.want]);
    return task.cachedTokens;
  }

  test("two images of one size share no state, together, in memory or on disk", async () => {
    const { images, start } = await setUp();
    const [a, b] = images;
    const textBefore = name === "tiny" ? 0 : before.length;
    const first = await start();
    expect([await cachedTokens(first, a), await cachedTokens(first, b)]).toEqual([0, textBefore]);
    for (const { values } of images) values.mockClear();
    expect([await cachedTokens(first, a), await cachedTokens(first, b)]).toEqual([41, 41]);
    await first.close();

    const second = await start();
    expect([await cachedTokens(second, b), await cachedTokens(second, a)]).toEqual([41, 41]);
    expect(images.map(({ values }) => values.mock.calls.length)).toEqual([0, 0]);
    const others = [a, b].map((image, i) => ({ ...image, sha256: `${i}`.repeat(64) }));
    expect(await Promise.all(others.map((image) => cachedTokens(second, image)))).toEqual([textBefore, textBefore]);
    await second.close();
  });

  test("an image that cannot be made fails alone", async () => {
    const { images, start } = await setUp();
    const batcher = await start();
    images[0].values.mockRejectedValue(new Error("no tower"));
    const results = await Promise.allSettled(images.map((image) => cachedTokens(batcher, image)));
    expect(results).toMatchObject([{ reason: { message: "no tower" } }, { value: 0 }]);
    await batcher.close();
  });
});
