import { describe, expect, test, vi } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { asGpu, bits, testEngine, watchReads } from "./engine.test-support.ts";

const tiny = fixture("tiny");
const EXPERTS = 28;

/** Runs passes of these lengths on one sequence. `expertAt` chooses the experts. */
async function run(engine, lengths, expertAt, options) {
  using sequence = engine.createSequence();
  const rows = [];
  for (const [pass, length] of lengths.entries()) {
    const tokens = Array.from({ length }, (_, i) => (7 * i + pass) % 256);
    const onRoutes = (layer, ids) => ids.set(ids.map((_, slot) => expertAt(slot, pass, layer)));
    rows.push(...(await engine.pass([{ sequence, tokens, logitRows: 1 }], { onRoutes, ...options })));
  }
  return bits(rows);
}

/** Counts the experts that hold a read buffer or have been promised one. */
function countBuffers(engine) {
  const buffers = { now: 0, most: 0 };
  const take = () => {
    buffers.most = Math.max(buffers.most, ++buffers.now);
  };
  const giveBack = (release) => () => {
    buffers.now--;
    release();
  };
  const { store } = engine;
  const [read, prefetch] = [store.readExpert.bind(store), store.prefetchExpert.bind(store)];
  store.readExpert = (...args) => {
    take();
    return read(...args);
  };
  store.prefetchExpert = (...args) => {
    take();
    const { demand, cancel } = prefetch(...args);
    return { demand, cancel: giveBack(cancel) };
  };
  watchReads(engine, async (read) => {
    const lease = await read().catch((error) => {
      buffers.now--;
      throw error;
    });
    return { ...lease, release: giveBack(lease.release) };
  });
  return buffers;
}

describe("a long prompt", () => {
  const all = (slot) => (slot % 1024) % EXPERTS;

  test("that needs every expert reads each next layer ahead, in buffers that the cache lends", async () => {
    const plain = await run(await testEngine(tiny, false), [256, 256, 1], all);
    const engine = await testEngine(tiny, false, undefined, { plan: { bufferedExperts: 2, cachedExperts: 12 } });
    const buffers = countBuffers(engine);
    await run(engine, [1, 1], all);
    const before = engine.readStats().lookAhead.right;

    const tokens = [0, 1].flatMap((pass) => Array.from({ length: 256 }, (_, i) => (7 * i + pass) % 256));
    using sequence = engine.createSequence();
    const onRoutes = (_, ids) => ids.set(ids.map((_, slot) => all(slot)));
    expect(bits(await engine.pass([{ sequence, tokens, logitRows: 1 }], { onRoutes }))).toEqual([plain[1]]);
    expect(engine.readStats().lookAhead.right - before).toBeGreaterThanOrEqual(6 * 14);
    expect(buffers.most).toBe(14);
    expect(engine.readCounts().cacheCapacity).toBe(12);
  });

  test("that has a whole layer at hand records it in batches, over several turns of the event loop", async () => {
    const plain = await run(await testEngine(tiny, false), [512], all);
    const engine = await testEngine(tiny, false, undefined, { plan: { bufferedExperts: 2 * EXPERTS } });
    const landed = [];
    watchReads(engine, async (read) => {
      const lease = await read();
      await new Promise((resolve) => landed.push(resolve) === EXPERTS && landed.splice(0).map((land) => land()));
      return lease;
    });
    const { backend } = engine;
    const [runOps, turns] = [backend.run.bind(backend), [[]]];
    backend.run = (ops, options) => {
      const experts = ops.filter(({ kind }) => kind === "expert").length;
      if (experts > 0 && turns.at(-1).push(experts) === 1) setImmediate(() => turns.push([]));
      return runOps(ops, options);
    };
    expect(await run(engine, [512], all)).toEqual(plain);
    expect(turns.flat()).toEqual(Array(7).fill([16, 12]).flat());
    expect(turns[0]).toEqual([16]);
  });

  test("whose experts land together gives every buffer to the next layer", async () => {
    const engine = await testEngine(tiny, false, undefined, { plan: { bufferedExperts: 12 } });
    const landed = [];
    let count = 0;
    watchReads(engine, async (read) => {
      const lease = await read();
      const isLast = (++count % EXPERTS) % 12 === 0;
      await new Promise((resolve) => landed.push(resolve) && isLast && landed.splice(0).map((land) => land()));
      return lease;
    });
    const prefetch = vi.spyOn(engine.store, "prefetchExpert");
    expect(await run(engine, [512], all)).toEqual(await run(await testEngine(tiny, false), [512], all));
    expect(prefetch.mock.calls.filter(([layer]) => layer > 1)).toHaveLength(6 * 12);
  });

  test("that is aborted gives back what it has read ahead", async () => {
    const engine = await testEngine(tiny, false, undefined, { plan: { bufferedExperts: 8 } });
    const buffers = countBuffers(engine);
    const controller = new AbortController();
    const expertAt = (slot, _, layer) => {
      if (layer === 2) controller.abort(new Error("enough"));
      return all(slot);
    };
    await expect(run(engine, [512], expertAt, { signal: controller.signal })).rejects.toThrow("enough");
    expect(engine.readStats().lookAhead.guessed).toBeGreaterThanOrEqual(8);
    expect(buffers.now).toBe(0);
  });
});

test("a prompt that needs more experts than the cache holds has filled it by its end, and no sooner", async () => {
  const engine = await testEngine(tiny, false, undefined, { plan: { cachedExperts: 49 } });
  const sizes = [];
  const expertAt = (slot) => {
    if (slot === 0) sizes.push(engine.readCounts().cacheSize);
    return slot;
  };
  await run(engine, [7, 1], expertAt);
  expect(sizes.slice(0, 8)).toEqual([0, 7, 14, 21, 28, 35, 42, 49]);
});

describe("beside a GPU", () => {
  const ones = (count) => Array(count).fill(1);
  /** A token needs 28 experts. The GPU has room for one token's, and the host for `onHost` more. */
  async function tiered(onHost) {
    const { card } = (await testEngine(tiny, false, asGpu(1e9))).plan;
    const plan = { bufferedExperts: 4, cachedExperts: 28 + onHost, card: { ...card, cachedExperts: 28 } };
    return testEngine(tiny, false, asGpu(1e9), { plan });
  }
  const moving = (slot, pass) => (pass === 0 ? slot : 4 + slot);

  test("experts that stay busy move from the host to it, and are then neither read nor uploaded", async () => {
    const engine = await tiered(28);
    const { backend } = engine;
    const plain = await run(await testEngine(tiny, false), ones(10), moving);
    const seen = [];
    const watch = (slot, pass, layer) => {
      if (slot === 0 && layer === 1) seen[pass] = [backend.busBytes, backend.counts.onGpu];
      return moving(slot, pass);
    };
    expect(await run(engine, ones(10), watch)).toEqual(plain);
    expect(engine.readCounts().expertReads).toBe(56);
    expect(seen[3][0]).toBeGreaterThan(seen[2][0]);
    expect(seen[9]).toEqual(seen[7]);
  });

  test("a hit on the host starts to cross the bus before its layer's first read", async () => {
    const engine = await tiered(28);
    await run(engine, ones(2), moving);
    const { backend, store } = engine;
    const [read, seen] = [store.readExpert.bind(store), []];
    store.readExpert = (...args) => {
      seen.push(backend.busBytes);
      return read(...args);
    };
    const before = backend.busBytes;
    await run(engine, [1], (slot) => 6 + slot);
    expect(seen).toHaveLength(14);
    expect(seen[0]).toBeGreaterThan(before);
    expect(seen[1]).toBe(seen[0]);
  });

  describe("a long prompt whose attention is slow", () => {
    const allButOne = (slot, _, layer) => (layer + (slot % (EXPERTS - 1))) % EXPERTS;

    /** A layer's routes come only when all that was read ahead has crossed the bus. `sent` has how many that were. */
    async function slowlyRouted() {
      const engine = await tiered(28);
      const { backend, store } = engine;
      const [runOps, prefetch] = [backend.run.bind(backend), store.prefetchExpert.bind(store)];
      const [readAhead, sent] = [Array(9).fill(0), []];
      let lastLayer = 0;
      store.prefetchExpert = (layer, ...rest) => {
        readAhead[layer]++;
        return prefetch(layer, ...rest);
      };
      vi.spyOn(backend, "run").mockImplementation(async (ops, options) => {
        const isRouting = ops.some(({ kind, logits }) => kind === "route" && logits.rows === 512);
        const [running, before, layer] = [runOps(ops, options), backend.busBytes, lastLayer + 1];
        await running;
        if (!isRouting || layer === 1) return;
        await vi.waitUntil(() => backend.busBytes - before >= readAhead[layer] * store.expertBytes, { interval: 1 });
        sent.push(readAhead[layer]);
      });
      const expertAt = (slot, pass, layer) => {
        lastLayer = layer;
        return allButOne(slot, pass, layer);
      };
      return { engine, sent, expertAt };
    }

    test("uploads each layer meanwhile, to slots that the cache lends", async () => {
      const plain = await run(await testEngine(tiny, false), [512, 1, 1], allButOne);
      const { engine, sent, expertAt } = await slowlyRouted();
      const allocate = vi.spyOn(engine.backend, "allocate");
      expect(await run(engine, [512, 1, 1], expertAt)).toEqual(plain);
      expect(sent).toEqual(Array(6).fill(EXPERTS));
      const slotBytes = engine.store.expertBytes + 8192;
      expect(allocate.mock.calls.filter(([bytes]) => bytes === slotBytes)).toHaveLength(28 + 4);
      expect(engine.readCounts().cacheCapacity).toBe(56);
    });

    test("tells only the rows that need an expert that it could not be read ahead", async () => {
      const { engine } = await slowlyRouted();
      engine.backend.run.mockRestore();
      // Layer 3 does not need expert 2.
      watchReads(engine, async (read, layer, expert) => {
        const lease = await read();
        if (layer !== 3 || (expert !== 2 && expert !== 5)) return lease;
        lease.release();
        throw new Error(`lost ${expert}`);
      });
      const onFailure = vi.fn();
      await run(engine, [512], allButOne, { onFailure });
      expect(new Set(onFailure.mock.calls.map(([, { message }]) => message))).toEqual(new Set(["lost 5"]));
      expect(onFailure).toHaveBeenCalledTimes(76);
    });

    test("gives its slots and buffers back if it is aborted", async () => {
      const plain = await run(await testEngine(tiny, false), ones(4), moving);
      const { engine, sent, expertAt } = await slowlyRouted();
      const buffers = countBuffers(engine);
      const controller = new AbortController();
      const aborting = (slot, pass, layer) => {
        if (layer === 3) controller.abort(new Error("enough"));
        return expertAt(slot, pass, layer);
      };
      await expect(run(engine, [512], aborting, { signal: controller.signal })).rejects.toThrow("enough");
      expect(sent).toEqual([EXPERTS, EXPERTS]);
      expect(await run(engine, ones(4), moving)).toEqual(plain);
      const { cacheSize } = engine.readCounts();
      expect(cacheSize - buffers.now, "experts on the GPU").toBe(28);
    });
  });

  test("a pass that is aborted leaves no half-moved expert in the cache", async () => {
    const plain = await run(await testEngine(tiny, false), ones(6), moving);
    for (const abortedPass of [2, 3, 4]) {
      const engine = await tiered(28);
      const controller = new AbortController();
      const expertAt = (slot, pass, layer) => {
        if (pass === abortedPass && layer === 4) controller.abort(new Error("enough"));
        return moving(slot, pass);
      };
      await expect(run(engine, ones(6), expertAt, { signal: controller.signal })).rejects.toThrow("enough");
      expect(await run(engine, ones(6), moving)).toEqual(plain);
    }
  });

  test.each(["tiny", "giants/gpt-oss", "giants/deepseek-v4.1-flash"])(
    "the experts of %s may land in pieces of any length and order, and land again",
    async (name) => {
      const expertAt = (slot, pass) => (slot + pass) % 4;
      const plain = await run(await testEngine(fixture(name), false), ones(3), expertAt);
      const engine = await testEngine(fixture(name), false, asGpu(1e9), { plan: { cachedExperts: 8 } });
      const { scheduler } = engine.store;
      const read = scheduler.read.bind(scheduler);
      let pieces = 0;
      scheduler.read = async (request, { onPiece, ...options } = {}) => {
        const lease = await read(request, options);
        const wrong = new Uint8Array(request.byteLength + 4).fill(255).subarray(1, -3);
        for (const bytes of onPiece ? [wrong, lease.bytes] : []) {
          const right = bytes.slice();
          bytes.fill(255);
          for (let end = bytes.length; end > 0; end -= 1001, pieces++) {
            const start = Math.max(0, end - 1001);
            bytes.set(right.subarray(start, end), start);
            await onPiece(bytes.subarray(start, end), bytes);
          }
        }
        return lease;
      };
      expect(await run(engine, ones(3), expertAt)).toEqual(plain);
      expect(pieces).toBeGreaterThan(20);
    },
  );
});
