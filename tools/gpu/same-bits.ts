// Speed never changes the answer: each way of running a text gives the bits of the plainest way.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import type { Backend } from "@k3-engine/kernels";
import type { Engine } from "../../packages/moe-runtime/src/engine/engine.ts";
import { bits, feed, watchReads } from "../../packages/moe-runtime/src/engine/feed.test-support.ts";
import { fixture } from "../fixtures.ts";
import { goldenCases } from "../golden.ts";
import { type ModelCase, openEngine, pathName } from "./case.ts";

const TINY = fixture("tiny");
const ALL_EXPERTS = 196;

/** The backend with only so much free GPU memory. One without such memory gets the plans of one that has it. */
function withGpu(backend: Backend, freeBytes: number): Backend {
  const allocateOnHost = (byteLength: number): ReturnType<Backend["allocate"]> =>
    backend.card ? backend.card.allocateOnHost(byteLength) : backend.allocate(byteLength);
  return {
    name: backend.name,
    card: { freeBytes, allocateOnHost },
    allocate: (byteLength) => backend.allocate(byteLength),
    wrap: (buffer) => backend.wrap(buffer),
    run: (ops, options) => backend.run(ops, options),
    prepare: backend.prepare?.bind(backend),
    [Symbol.asyncDispose]: async () => {},
  };
}

interface Trial {
  readonly backend: Backend;
  /** Has run the text once, with no cache. */
  readonly plain: Awaited<ReturnType<typeof openEngine>>;
  /** Runs the text, by default in the passes that `plain` took, and asserts the same bits. */
  same(what: string, engine: Engine, passes?: number[][]): Promise<void>;
}

/** The text is a prompt of `promptRows`, and then `generatedRows` in a pass each. */
export function sameBits(exact: boolean, promptRows: number, generatedRows: number): ModelCase[] {
  const text = goldenCases[3].promptIds.slice(0, promptRows + generatedRows);
  const inPassesOf = (rows: number): number[][] => [
    text.slice(0, promptRows),
    ...Array.from({ length: Math.ceil(generatedRows / rows) }, (_, i) =>
      text.slice(promptRows + i * rows).slice(0, rows),
    ),
  ];
  const wanted = new WeakMap<Backend, string[]>();

  function across(name: string, body: (trial: Trial) => Promise<string>): ModelCase {
    return {
      name: `same bits across ${name}, ${pathName(exact)}`,
      async run(backend) {
        await using plain = await openEngine(TINY, backend, exact);
        const want = wanted.get(backend) ?? bits(await feed(plain, inPassesOf(1)));
        wanted.set(backend, want);
        const same: Trial["same"] = async (what, engine, passes = inPassesOf(1)) => {
          const got = bits(await feed(engine, passes));
          const row = want.findIndex((expected, i) => got[i] !== expected);
          assert.equal(row, -1, `Expected the same bits ${what}, found others from row ${row} of ${want.length}.`);
        };
        return await body({ backend, plain, same });
      },
    };
  }

  return [
    across("runs", async ({ plain, same }) => {
      for (const run of [2, 3]) await same(`in run ${run}`, plain);
      return "3 runs";
    }),

    across("the rows in a pass", async ({ plain, same }) => {
      const widths = [2, 3, 5, 9].filter((rows) => rows <= generatedRows);
      for (const rows of widths) await same(`with ${rows} generated rows a pass`, plain, inPassesOf(rows));
      await same("in one pass", plain, [text]);
      return `1, ${widths.join(", ")} and ${text.length} rows`;
    }),

    across("arrival orders", async ({ plain, same }) => {
      const orders = new Set<string>();
      let [stride, landed] = [0, ""];
      watchReads(plain, async (read, _, expert) => {
        await setTimeout((expert * stride) % 7);
        landed += `${expert} `;
        return read();
      });
      for (stride of [1, 6]) {
        landed = "";
        await same(`with delays of stride ${stride}`, plain);
        orders.add(landed);
      }
      assert.equal(orders.size, 2, "Expected the delays to change the order.");
      return "3 orders";
    }),

    ...(["host", "card"] as const).map((place) =>
      across(`cache sizes on the ${place}`, async ({ backend, same }) => {
        const roomy = withGpu(backend, 2 ** 30);
        await using planned = await openEngine(TINY, roomy, exact);
        const card = planned.plan.card ?? assert.fail("Expected a plan for a GPU.");
        const hits: string[] = [];
        const sizes =
          place === "host"
            ? [
                [0, 30],
                [0, ALL_EXPERTS],
              ]
            : [
                [30, 0],
                [10, 50],
                [ALL_EXPERTS, 0],
              ];
        for (const [onGpu, onHost] of sizes) {
          const plan = { cachedExperts: onGpu + onHost, card: { ...card, cachedExperts: onGpu } };
          await using engine = await (place === "card"
            ? openEngine(TINY, roomy, exact, plan)
            : openEngine(TINY, backend, exact, { cachedExperts: onHost }));
          await same(`with ${onGpu} experts cached on the GPU and ${onHost} on the host`, engine);
          const { cacheHits } = engine.readStats();
          assert.ok(cacheHits > 0, "Expected cache hits, found none.");
          hits.push(`${cacheHits} hits with ${onGpu} + ${onHost}`);
        }
        return `${hits.join(", ")} experts on GPU + host`;
      }),
    ),

    across("a GPU too small for the trunk", async ({ backend, plain, same }) => {
      const { layerBytes } = plain.footprint;
      await using engine = await openEngine(
        TINY,
        withGpu(backend, layerBytes.reduce((a, b) => a + b) + 2 ** 19),
        exact,
      );
      const hostLayers = engine.plan.card?.hostLayers.length ?? 0;
      assert.ok(
        hostLayers > 0 && hostLayers < layerBytes.length,
        `Expected some layers on the host, found ${hostLayers}.`,
      );
      await same("with layers on the host", engine);
      return `${hostLayers} of ${layerBytes.length} layers on the host`;
    }),

    across("streamed layers", async ({ backend, same }) => {
      await using engine = await openEngine(TINY, backend, exact, { streamedLayers: [1, 3, 4, 7], bufferedExperts: 2 });
      await same("with streamed layers", engine);
      return "4 layers streamed, 2 read buffers";
    }),
  ];
}
