import { crc32c } from "@k3-engine/io-scheduler";
import { expect, test } from "vitest";
import { layout, noise } from "../placement/placement.test-support.ts";
import { Checksums } from "./checksums.ts";
import { Inventory } from "./inventory.ts";
import { convertChecksums } from "./version-1.ts";

function inventoryOf(expertBytes, tensors) {
  const infos = tensors.map(([name, rows, rowBytes]) => [
    name,
    { name, shape: [rows, rowBytes], path: "shard", offset: 0, byteLength: rows * rowBytes },
  ]);
  const source = { tensors: new Map(infos), experts: { largestBytes: expertBytes } };
  return new Inventory(source, { experts: { ...layout.experts, layers: [] }, tables: ["table"] });
}

test("a table of 203 GB in rows of 264 bytes takes under 30 MB of checksums", () => {
  expect(Checksums.fileBytes(inventoryOf(18e6, [["table", 769e6, 264]]))).toBeLessThan(30e6);
});

test("the rows' checksums of version 1 become those of blocks, also where it passed over a tied head", () => {
  const [table, norm] = [noise("table", 1000 * 200), noise("norm", 64)];
  const rows = Array.from({ length: 1000 }, (_, row) => table.subarray(row * 200, (row + 1) * 200));
  const entries = [...rows, norm].map((bytes) => {
    const entry = Buffer.alloc(5, 1);
    entry.writeUInt32LE(crc32c(bytes), 1);
    return entry;
  });
  const inventory = inventoryOf(90_000, [
    ["table", 1000, 200],
    ["lm_head.weight", 10, 200],
    ["norm", 1, 64],
  ]);
  const checksums = convertChecksums({ crc32c: Buffer.concat(entries).toString("base64") }, inventory);
  const bytesOf = ({ owner, offset, byteLength }) =>
    owner === "norm" ? norm : table.subarray(offset, offset + byteLength);
  expect(inventory.blockCount).toBe(9);
  expect(inventory.units.map((unit) => checksums.matches(unit, bytesOf(unit)))).toEqual([
    true,
    true,
    true,
    false,
    true,
  ]);
  expect(checksums.missingCount).toBe(1);
});
