import { execFileSync } from "node:child_process";
import { createCipheriv } from "node:crypto";
import { getEventListeners } from "node:events";
import { closeSync, constants, openSync, readdirSync, renameSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { BufferPool, crc32c, NativeDrive, Scheduler } from "../index.ts";

const content = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(5_000_123));

function setUp(options = {}) {
  const folder = scratchFolder();
  const path = join(folder, "dätä 1.bin");
  writeFileSync(path, content);
  const drive = new NativeDrive({ name: "test", ...options });
  const pool = new BufferPool();
  onTestFinished(() => {
    drive.close();
    pool.close();
  });
  return { folder, path, drive, pool };
}

/** Opening a pipe blocks until it has a writer, as opening a file does on a stalled drive. */
function stalledFile(folder) {
  const path = join(folder, "stalled");
  execFileSync("mkfifo", [path]);
  const resume = () => {
    const descriptor = openSync(path, constants.O_RDWR);
    onTestFinished(() => closeSync(descriptor));
  };
  return { path, resume };
}

test("reads any range into memory at any address, and writes nothing around it", async () => {
  const { path, drive, pool } = setUp();
  const edges = [0, 1, 4095, 4096, 4097, 8192, 12_289];
  const ranges = [
    ...edges.flatMap((offset) => edges.map((length) => [offset, length])),
    ...edges.map((length) => [content.length - length, length]),
    ...fc.sample(fc.tuple(fc.nat(2e6), fc.nat(3e6)), { seed: 2, numRuns: 20 }),
    [0, content.length],
  ];
  for (const [offset, length] of ranges) {
    for (const skew of [0, 8]) {
      const lease = pool.take(length + 8192, offset + skew);
      await drive.read({ path, offset }, lease.bytes.fill(0xa5).subarray(4096, 4096 + length));
      const guard = Buffer.alloc(4096, 0xa5);
      const expected = Buffer.concat([guard, content.subarray(offset, offset + length), guard]);
      expect(expected.equals(lease.bytes), `${length} bytes at ${offset}, skew ${skew}`).toBe(true);
      lease.release();
    }
  }
});

test("reads into ordinary and shared arrays", async () => {
  const { path, drive } = setUp();
  for (const into of [new Uint8Array(5), Buffer.alloc(70_000), new Uint8Array(new SharedArrayBuffer(70_000))]) {
    await drive.read({ path, offset: 77n }, into);
    expect(content.subarray(77, 77 + into.length).equals(into)).toBe(true);
  }
});

test("reads more than 2^31 bytes from past offset 2^32", async () => {
  const { folder, drive, pool } = setUp();
  const [path, offset, length] = [join(folder, "sparse"), 2 ** 32 + 304, 2 ** 31 + 10_000];
  const marks = [0, 2 ** 30 - 400, 2 ** 31 - 400, length - 800];
  const descriptor = openSync(path, "w");
  for (const [i, mark] of marks.entries()) writeSync(descriptor, content, i * 800, 800, offset + mark);
  closeSync(descriptor);
  const lease = pool.take(length, offset);
  await drive.read({ path, offset }, lease.bytes);
  const found = Buffer.concat(marks.map((mark) => lease.bytes.subarray(mark, mark + 800)));
  expect(found.equals(content.subarray(0, 3200))).toBe(true);
  lease.release();
});

test("the end of the file is an error, and no reason to fall back", async () => {
  const onFallback = vi.fn();
  const { path, drive, pool } = setUp({ onFallback });
  await drive.read({ path, offset: 0 }, new Uint8Array(1));
  onFallback.mockClear();
  for (const offset of [content.length - 19_999, content.length - 1, content.length, 2 ** 40]) {
    for (const into of [pool.take(20_000, offset).bytes, new Uint8Array(20_000)]) {
      await expect(drive.read({ path, offset }, into)).rejects.toMatchObject({
        code: "EOF",
        message:
          `Cannot read 20000 bytes at offset ${offset} of ${path}: ` +
          `the file ends before byte ${offset + 20_000} (EOF).`,
      });
    }
  }
  expect(onFallback).not.toHaveBeenCalled();
});

test("a missing or replaced file is opened again after an error", async () => {
  const { folder, path, drive } = setUp();
  const late = { path: join(folder, "late"), offset: 0 };
  const into = new Uint8Array(100);
  await expect(drive.read(late, into)).rejects.toMatchObject({ code: "ENOENT", path: late.path });
  writeFileSync(late.path, "short");
  await expect(drive.read(late, into)).rejects.toMatchObject({ code: "EOF" });
  renameSync(path, late.path);
  await drive.read(late, into);
  expect(content.subarray(0, 100).equals(into)).toBe(true);
});

test("a scheduler opens a replaced file again after a wrong checksum, or when it is told to", async () => {
  const { folder, path, drive } = setUp();
  const scheduler = new Scheduler({ drives: [drive] });
  onTestFinished(() => scheduler.close());
  const read = async (checksum?) => {
    const lease = await scheduler.read({ byteLength: 3, replicas: [{ drive, path, offset: 0 }], checksum });
    return Buffer.from(lease.bytes).toString();
  };
  const replace = (text) => {
    writeFileSync(join(folder, "new"), text);
    renameSync(join(folder, "new"), path);
  };
  await read();
  replace("one");
  expect(await read(crc32c(Buffer.from("one")))).toBe("one");
  replace("two");
  expect(await read()).toBe("one");
  scheduler.reopen(path);
  expect(await read()).toBe("two");
});

test("bad arguments are refused", async () => {
  const { path, drive } = setUp();
  const into = new Uint8Array(1);
  await expect(drive.read({ path, offset: -1 }, into)).rejects.toThrow("got -1");
  await expect(drive.read({ path: `${path}\0x`, offset: 0 }, into)).rejects.toThrow("NUL");
  await expect(drive.read({ path, offset: 0 }, new Float32Array(1))).rejects.toThrow("Uint8Array");
  expect(() => new NativeDrive({ name: "test", threads: 0 })).toThrow("`threads`");
});

test("keeps few files open, and none after close", async () => {
  const { folder, drive } = setUp({ maxOpenFiles: 3 });
  const openFiles = () => readdirSync("/dev/fd").length;
  const before = openFiles();
  const reads = Array.from({ length: 40 }, async (_, i) => {
    const [path, into] = [join(folder, `${i}`), new Uint8Array(1)];
    writeFileSync(path, Uint8Array.of(i));
    await drive.read({ path, offset: 0 }, into);
    expect(into[0]).toBe(i);
  });
  await Promise.all(reads);
  expect(openFiles() - before).toBeLessThanOrEqual(3);
  drive.close();
  await vi.waitFor(() => expect(openFiles()).toBeLessThanOrEqual(before), 10_000);
});

test("a stalled read holds up one thread of one drive", async () => {
  const { folder, path, drive } = setUp({ threads: 2 });
  const stalled = stalledFile(folder);
  const stall = () => expect(drive.read({ ...stalled, offset: 0 }, new Uint8Array(1))).rejects.toThrow(stalled.path);
  const reads = [stall()];
  await drive.read({ path, offset: 0 }, new Uint8Array(1));
  reads.push(stall());
  await setUp().drive.read({ path, offset: 0 }, new Uint8Array(1));
  stalled.resume();
  await Promise.all(reads);
});

test("abort and close drop waiting reads, but a started read settles only when it ends", async () => {
  const { folder, path, drive } = setUp({ threads: 1 });
  const stalled = stalledFile(folder);
  const controller = new AbortController();
  const { signal } = controller;
  const into = new Uint8Array(100);
  const settled = vi.fn();
  const started = drive.read({ ...stalled, offset: 0 }, new Uint8Array(1), { signal }).catch(settled);
  await sleep(500);
  const aborted = Array.from({ length: 20 }, () => drive.read({ path, offset: 0 }, into, { signal }).catch((e) => e));
  const closed = drive.read({ path, offset: 0 }, into);
  expect(getEventListeners(signal, "abort")).toHaveLength(1);

  controller.abort("enough");
  expect(new Set(await Promise.all(aborted))).toEqual(new Set(["enough"]));
  await expect(drive.read({ path, offset: 0 }, into, { signal })).rejects.toBe("enough");
  drive.close();
  await expect(closed).rejects.toThrow(`Cannot read ${path}: the drive test is closed.`);
  await expect(drive.read({ path, offset: 0 }, into)).rejects.toThrow("closed");
  expect(settled).not.toHaveBeenCalled();

  stalled.resume();
  await started;
  expect(settled).toHaveBeenCalledWith(expect.objectContaining({ path: stalled.path }));
  expect(into).toEqual(new Uint8Array(100));
  expect(getEventListeners(signal, "abort")).toHaveLength(0);
});
