import { execFileSync } from "node:child_process";
import { createCipheriv } from "node:crypto";
import { closeSync, constants, openSync, readdirSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { crc32c } from "../crc32c.ts";
import { FsDrive } from "./fs-drive.ts";
import { NativeDrive } from "./native-drive.ts";

const content = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(100_123));

function setUp(Kind = FsDrive) {
  const folder = scratchFolder();
  const path = join(folder, "data.bin");
  writeFileSync(path, content);
  const drive = new Kind({ name: "test" });
  onTestFinished(() => drive.close());
  return { folder, path, drive };
}

test("many reads at once get their bytes, through short reads, and leave no file open", async () => {
  const { path, drive } = setUp();
  const file = await open(path);
  await file.close();
  const real = file.read;
  const short = vi.spyOn(Object.getPrototypeOf(file), "read").mockImplementation(function (into, start, length, at) {
    return real.call(this, into, start, Math.min(length, 1001), at);
  });
  onTestFinished(() => short.mockRestore());
  const descriptors = readdirSync("/dev/fd").length;
  const buffers = Array.from({ length: 100 }, (_, i) => Buffer.alloc(i * 31));
  await Promise.all(buffers.map((into, i) => drive.read({ path, offset: i * 977 }, into)));
  expect(buffers.every((into, i) => into.equals(content.subarray(i * 977, i * 1008)))).toBe(true);
  expect(short.mock.calls.length).toBeGreaterThan(150);
  expect(readdirSync("/dev/fd").length).toBe(descriptors);
});

test("fails in the same words as a native drive", async () => {
  const { folder, path, drive } = setUp();
  const native = setUp(NativeDrive).drive;
  const failure = (reader, extent) =>
    reader.read(extent, new Uint8Array(10)).catch(({ name, message, code, path }) => ({ name, message, code, path }));
  for (const [extent, text] of [
    [{ path, offset: content.length - 9 }, "(EOF)"],
    [{ path: join(folder, "none"), offset: 0 }, "(ENOENT)"],
    [{ path: folder, offset: 0 }, "(EISDIR)"],
    [{ path, offset: -1 }, "offset"],
  ]) {
    expect((await failure(drive, extent)).message).toContain(text);
    expect(await failure(drive, extent)).toEqual(await failure(native, extent));
  }
});

test("a stalled drive leaves threads to the others, and its waiting reads can be dropped", async () => {
  const { folder, path, drive } = setUp();
  // Opening a pipe blocks until it has a writer, as opening a file does on a stalled drive.
  const stalled = { path: join(folder, "stalled"), offset: 0 };
  execFileSync("mkfifo", [stalled.path]);
  const abort = new AbortController();
  const read = (signal) => drive.read(stalled, new Uint8Array(1), { signal }).catch((error) => error.message);
  const started = [read(abort.signal), read(abort.signal)];
  const aborted = Array.from({ length: 12 }, () => read(abort.signal));
  const closed = read();

  const into = Buffer.alloc(100);
  await setUp().drive.read({ path, offset: 5 }, into);
  expect(into).toEqual(content.subarray(5, 105));
  abort.abort(new Error("not needed"));
  expect(new Set(await Promise.all(aborted))).toEqual(new Set(["not needed"]));
  drive.close();
  expect(await closed).toContain("the drive test is closed");

  const writer = openSync(stalled.path, constants.O_RDWR);
  for (const message of await Promise.all(started)) expect(message).toContain("ESPIPE");
  closeSync(writer);
});

test("only a native drive that is asked resolves with the checksum", async () => {
  const { path, drive } = setUp(NativeDrive);
  for (const length of [0, 7, 100_000]) {
    const [extent, into] = [{ path, offset: 99 }, new Uint8Array(length)];
    expect(await drive.read(extent, into, { checksum: true })).toBe(crc32c(content.subarray(99, 99 + length)));
    expect(await drive.read(extent, into)).toBeUndefined();
    expect(await setUp().drive.read(extent, into, { checksum: true })).toBeUndefined();
  }
});
