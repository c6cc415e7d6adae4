import { readdirSync, readFileSync } from "node:fs";
import { readParts } from "@k3-engine/media";
import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { expectedPixels, towerWith, visionModel } from "../../../../tools/vision.ts";
import { readArchitecture } from "../model-info.ts";
import { fitToGrid, gridOf } from "./preprocess.ts";

const { pixels: config } = (await readArchitecture(visionModel)).tower;
const release = towerWith({}).pixels;
const files = ["images", "modes"].flatMap((folder) =>
  readdirSync(fixture(`vision/${folder}`)).map((file) => [file, fixture(`vision/${folder}/${file}`)]),
);

test.each(files)("%s has the pixels of Moonshot's processor", async (file, path) => {
  const [{ image }] = await readParts(path);
  const got = await fitToGrid(await image.pixels(), gridOf(image, config), config);
  const want = expectedPixels(file === "turned.jpg" ? `${file}.upright` : `${file}.pixels`);
  expect([got.width, got.height]).toEqual([want.width, want.height]);
  expect(got.data.filter((value, i) => value !== want.data[i]).length).toBe(0);
});

test("60 sizes under the release's limits", () => {
  const { sizes } = JSON.parse(readFileSync(fixture("vision/cases.json"), "utf8"));
  expect(sizes).toHaveLength(60);
  for (const { size, resized, tokens } of sizes) {
    const grid = gridOf({ width: size[0], height: size[1] }, release);
    expect([size, grid.width, grid.height, grid.tokens]).toEqual([size, ...resized, tokens]);
  }
});

test("a cap sets the longer side, and never enlarges", () => {
  const scan = { width: 2480, height: 3508 };
  expect(gridOf(scan, release).tokens).toBe(11_214);
  expect(gridOf(scan, release, 1754)).toMatchObject({ width: 1240, height: 1754, tokens: 2835 });
  for (let cap = 1; cap < 3508; cap += 7) expect(gridOf(scan, release, cap).height).toBe(cap);
  expect(gridOf(scan, release, 5000)).toEqual(gridOf(scan, release));
});

test("a cap keeps the thin strokes of a 1-bit scan", async () => {
  const data = new Uint8Array(112 * 112).map((_, i) => (i % 4 === 0 ? 0 : 255));
  const scan = { width: 112, height: 112, data, isIndexed: true };
  const fitted = await fitToGrid(scan, gridOf(scan, release, 28), release);
  expect(fitted.data[3 * 14]).toBe(191);
});
