import { expect, test } from "vitest";
import { Inventory } from "../survey/inventory.ts";
import { choose, expectedRate } from "./allocation.ts";

const runs = (layer, expert) => [{ path: "shard", offset: (layer * 10 + expert) * 4096, byteLength: 4096 }];
const inventory = new Inventory({ tensors: new Map(), experts: { runs } }, { experts: { layers: [0, 1], count: 10 } });
const demand = (rates) => ({ rates, use: Array(20).fill(0), homes: Array(20).fill([0]) });
const holder = (device, slots) => ({ device, maxBytes: slots, bytesFor: (units) => units.length, held: new Set() });

function rateWith(rates, ...slots) {
  const chosen = choose(
    inventory,
    slots.map((count, i) => holder(i + 1, count)),
    demand(rates),
  );
  return expectedRate(
    inventory,
    demand(rates),
    chosen.map((units, i) => ({ device: i + 1, units })),
  );
}

test("full mirrors add their rates", () => {
  expect(rateWith([100])).toBeCloseTo(100);
  expect(rateWith([100, 50, 30], 20, 20)).toBeCloseTo(180);
});

test("a small drive is limited by the reads that it can take", () => {
  expect(rateWith([100, 100], 4)).toBeCloseTo(100 / 0.8);
});

test("a second small drive takes what the first leaves", () => {
  expect(rateWith([100, 100, 100], 4, 4)).toBeCloseTo(100 / 0.6);
});
