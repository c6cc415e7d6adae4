import { execFileSync, spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { readFileSync, statfsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { evictFromCache, readUncached, UncachedFile } from "../index.ts";

const MIB = 2 ** 20;
const TMPFS = 0x01021994;
const canCount = spawnSync("fincore", ["--version"]).status === 0 && statfsSync(tmpdir()).type !== TMPFS;
const cachedBytes = (path) => Number(execFileSync("fincore", ["-nbo", "RES", path], { encoding: "utf8" }));

test("writes land in order or at their position, at any alignment", async () => {
  const path = join(scratchFolder(), "file");
  await using file = await UncachedFile.open(path, "w");
  await file.write(Buffer.from("abc"));
  await file.write(Buffer.from("defg"));
  await file.write(Buffer.from("X"), 0);
  await file.sync();
  expect(readFileSync(path, "utf8")).toBe("Xbcdefg");
});

test.each([0, 1, 4097, 8 * MIB, 25 * MIB + 3])("a file of %i bytes is read whole", async (byteLength) => {
  const [path, content] = [join(scratchFolder(), "file"), randomBytes(byteLength)];
  writeFileSync(path, content);
  const hash = createHash("sha1");
  for await (const chunk of readUncached(path)) hash.update(chunk);
  expect(hash.digest("hex")).toBe(createHash("sha1").update(content).digest("hex"));
});

test("a missing file and an abort are errors", async () => {
  const path = join(scratchFolder(), "file");
  await expect(evictFromCache(path)).rejects.toMatchObject({ code: "ENOENT", path });
  await expect(readUncached(path).next()).rejects.toMatchObject({ code: "ENOENT", path });
  writeFileSync(path, "text");
  await expect(readUncached(path, { signal: AbortSignal.abort("enough") }).next()).rejects.toBe("enough");
});

describe.skipIf(!canCount)("the page cache, as fincore counts it,", () => {
  test("holds two windows of a file that is being written, and nothing after the sync", async () => {
    const path = join(scratchFolder(), "file");
    await using file = await UncachedFile.open(path, "a");
    const bytes = Buffer.alloc(9 * MIB + 1, 1);
    for (let i = 0; i < 18; i++) await file.write(bytes);
    expect(cachedBytes(path)).toBeLessThan(130 * MIB);
    await file.sync();
    expect(cachedBytes(path)).toBe(0);
  });

  test("loses a file that was just written the ordinary way, and reading does not bring it back", async () => {
    const path = join(scratchFolder(), "file");
    writeFileSync(path, Buffer.alloc(MIB, 1));
    expect(cachedBytes(path)).toBe(MIB);
    for await (const chunk of readUncached(path)) expect(chunk).toHaveLength(MIB);
    expect(cachedBytes(path)).toBe(0);
  });
});
