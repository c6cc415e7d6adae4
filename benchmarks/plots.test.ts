import { expect, test } from "vitest";
import { filesMatching, read } from "../tools/checks/workspace.ts";
import { plotsOf } from "./plots.ts";

test("the plots show today's tables (npx tsx benchmarks/plots.ts redraws them)", () => {
  const drawn = filesMatching(/^docs\/plots\//).map((path) => [path.replace("docs/", ""), read(path)]);
  expect(new Map(drawn)).toEqual(plotsOf(read("docs/benchmarks.md")));
});

test("bars are as long as their figures", () => {
  const page = '| a | b |\n| - | - |\n| x | **1,000**x |\n| y | 250 |\n\n![T](plots/t.svg "2")';
  const widths = [
    ...plotsOf(page)
      .get("plots/t.svg")
      .matchAll(/<rect x="330" y="\d+" width="(\d+)"/g),
  ];
  expect(widths.map(([, width]) => Number(width))).toEqual([360, 90]);
});
