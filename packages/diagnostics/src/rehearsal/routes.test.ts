import { readFileSync } from "node:fs";
import { RankedCache } from "@k3-engine/expert-store/internal";
import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { decodeRoutes } from "./route-file.ts";
import { generateRoutes } from "./routes.ts";

const K3 = { layers: 92, experts: 896, perToken: 16 };
const TOKENS = 512;
const recorded = decodeRoutes(readFileSync(fixture("routes/k3-synthetic-512.u16")), K3);
const generated = generateRoutes(K3, TOKENS, 1);

const choice = (ids, token, layer) => ids.subarray((token * 92 + layer) * 16, (token * 92 + layer + 1) * 16);

/** The mean number of experts that a layer needs for so many tokens in a row. */
function union(ids, rows) {
  const sizes = [];
  for (let first = 0; first < TOKENS; first += Math.max(rows, 32)) {
    for (let layer = 0; layer < K3.layers; layer++) {
      sizes.push(new Set(Array.from({ length: rows }, (_, row) => [...choice(ids, first + row, layer)]).flat()).size);
    }
  }
  return sizes.reduce((a, b) => a + b) / sizes.length;
}

function hitRate(ids, capacity, tokens) {
  const cache = new RankedCache(K3.experts, capacity);
  let hits = 0;
  for (let token = 0; token < tokens; token++) {
    for (let layer = 0; layer < K3.layers; layer++) {
      cache.note(layer, choice(ids, token, layer), 1);
      const misses = choice(ids, token, layer).filter((expert) => !cache.has(layer, expert));
      for (const expert of misses) cache.offer(layer, expert, { release() {} });
      hits += 16 - misses.length;
    }
  }
  return hits / (tokens * 92 * 16);
}

test.each([2, 8, 64, 512])("%i generated tokens need as many experts as those of the synthetic trace", (rows) => {
  expect(Math.abs(union(generated, rows) / union(recorded, rows) - 1)).toBeLessThan(0.015);
});

test("40 GB of cache hit as often as on the synthetic trace", () => {
  expect(Math.abs(hitRate(generated, 2280, 48) - hitRate(recorded, 2280, 48))).toBeLessThan(0.01);
});

test("a token's experts are distinct", () => {
  expect(union(generated, 1)).toBe(16);
});

test("a seed is a conversation, whatever its length", () => {
  const short = generateRoutes(K3, 2, 1);
  expect(short).toEqual(generated.subarray(0, short.length));
  const other = generateRoutes(K3, 2, 2);
  expect(other.filter((id, i) => id === short[i]).length).toBeLessThan(short.length / 20);
});

test("a recording of another shape is refused", () => {
  expect(() => decodeRoutes(new Uint8Array(100), K3)).toThrow(/2944 bytes a token.*found 100 bytes/);
  expect(() => decodeRoutes(new Uint8Array(2944).fill(4), K3)).toThrow(/found expert 1028/);
});
