import { join } from "node:path";
import { expect, test } from "vitest";
import { copyOfTiny, scratchFolder } from "../../../tools/test-data.ts";
import { placeModel, verifyModel } from "./index.ts";

test("a program places and verifies a model in a line each", async () => {
  const [model, path] = [copyOfTiny(), join(scratchFolder(), "ssd")];
  await expect(placeModel(model, { drives: [{ path, maxBytes: "lots" }] })).rejects.toThrow("`maxBytes`");
  const [drive] = (await placeModel(model, { drives: [{ path, maxBytes: "300kB" }] })).drives;
  expect([drive.experts > 0, drive.bytes <= 300e3]).toEqual([true, true]);
  expect(await verifyModel(model)).toMatchObject({ bytesRecorded: 0, drives: [path], damaged: [] });
});
