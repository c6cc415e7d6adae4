import { execFileSync } from "node:child_process";
import { createCipheriv } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { BufferPool, crc32c, NativeDrive } from "../index.ts";

const content = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(3_000_000));

function paced(pacedBytesPerSecond, threads = 3) {
  const path = join(scratchFolder(), "file");
  writeFileSync(path, content);
  const drive = new NativeDrive({ name: "paced", threads, pacedBytesPerSecond });
  onTestFinished(() => drive.close());
  return { drive, path };
}

test("reads take turns at the rate, and idle time earns no credit", () => {
  const program = join(scratchFolder(), "pacing");
  const cwd = fileURLToPath(new URL("../../native", import.meta.url));
  execFileSync("c++", ["-std=c++17", "pacing.test.cc", "-o", program], { cwd });
  const arrivalsAndLengths = [100, 2e6, 100, 4e6, 2000, 1e6, 9000, 2e6].map(String);
  const ends = execFileSync(program, ["2e9", ...arrivalsAndLengths], { encoding: "utf8" });
  expect(ends).toBe("1100\n3100\n3600\n10000\n");
});

test.each([
  [0, 0],
  [8, 100],
  [24, 2 ** 19],
  [4096, 2 ** 20],
  [4104, 2_995_896],
])("delivers the bytes at %i, %i of them, and their checksum", async (offset, byteLength) => {
  const { drive, path } = paced(1e10);
  const expected = content.subarray(offset, offset + byteLength);
  for (const into of [new BufferPool().take(byteLength, offset).bytes, new Uint8Array(byteLength)]) {
    expect(await drive.read({ path, offset }, into, { checksum: true })).toBe(crc32c(expected));
    expect(expected.equals(into)).toBe(true);
  }
});

test("a read tells how long its end has waited for the event loop", async () => {
  const { drive, path } = paced(1e10);
  const onLate = vi.fn();
  const startMs = performance.now();
  await drive.read({ path, offset: 0 }, new Uint8Array(8), { onLate });
  expect(onLate).toHaveBeenCalledOnce();
  expect(onLate.mock.lastCall[0]).toBeGreaterThan(0);
  expect(onLate.mock.lastCall[0]).toBeLessThan(performance.now() - startMs);
});

test("a read ends on its drive's timeline, however soon its bytes are copied", async () => {
  const { drive, path } = paced(1000);
  // These bytes take the slow drive more than half an hour.
  const slow = drive.read({ path, offset: 0 }, new Uint8Array(2e6)).then(() => "slow");
  const other = paced(1e8).drive;
  const fast = other.read({ path, offset: 0 }, new Uint8Array(3e6)).then(() => "fast");
  expect(await Promise.race([slow, fast])).toBe("fast");
});

test("a read past the end of the file fails", async () => {
  const { drive, path } = paced(1e10);
  await expect(drive.read({ path, offset: 2e6 }, new Uint8Array(2e6))).rejects.toMatchObject({ code: "EOF" });
});

test("reads that have their turn still end after the drive is closed", async () => {
  const { drive, path } = paced(1e9, 1);
  const reads = [0, 1, 2].map(() => drive.read({ path, offset: 0 }, new Uint8Array(3e6), { checksum: true }));
  drive.close();
  expect(await Promise.all(reads)).toEqual(Array(3).fill(crc32c(content)));
});
