import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RequestError } from "@k3-engine/moe-runtime";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { decodeRoutes, MAX_ROUTE_BYTES, readRoutes } from "./route-file.ts";

const K3 = { layers: 92, experts: 896, perToken: 16 };
const sample = fixture("routes/k3-synthetic-512.u16");

test("the sample is read whole", async () => {
  expect(decodeRoutes(await readRoutes(sample), K3)).toHaveLength(512 * 92 * 16);
});

test("a file that is absent or too large is refused", async () => {
  const path = join(scratchFolder(), "routes");
  await expect(readRoutes(path)).rejects.toThrow(/ENOENT/);
  writeFileSync(path, "");
  truncateSync(path, MAX_ROUTE_BYTES + 1);
  await expect(readRoutes(path)).rejects.toThrow(/at most 268435456 bytes/);
});

test("damaged routes are refused, or are whole tokens of experts that exist", () => {
  const shape = { ...K3, layers: 1 };
  const property = fc.property(damagedBytes(readFileSync(sample).subarray(0, 128)), (bytes) => {
    let ids: Uint16Array;
    try {
      ids = decodeRoutes(bytes, shape);
    } catch (error) {
      return error instanceof RequestError;
    }
    return ids.length > 0 && ids.length % shape.perToken === 0 && ids.every((id) => id < shape.experts);
  });
  fc.assert(property, fuzzing(500));
});
