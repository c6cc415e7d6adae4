import { closeSync, existsSync, fsyncSync, openSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { NativeDrive } from "../drives/native-drive.ts";
import { compareVariants } from "./harness.ts";
import { counterOf, deliveredBytes, isInMemory } from "./harness-evidence.ts";

vi.mock("./harness-evidence.ts", { spy: true });
beforeEach(() => void vi.resetAllMocks());

const good = { measures: { ms: 1 }, fired: true, output: "same", reads: [] };
const variant = (name, change = () => ({})) => ({ name, run: async () => ({ ...good, ...(await change()) }) });
const reading = (...reads) => variant("reader", () => ({ reads: reads.map((read) => ({ direct: true, ...read })) }));
const refusal = (reason, message) => ({ name: "RefusedRunError", reason, message: expect.stringMatching(message) });

test("rounds alternate their order, and ratios pair the runs of one round", async () => {
  const order = [];
  const timed = (name, times) => variant(name, () => order.push(name) && { measures: { ms: times.shift() } });
  const variants = [timed("a", [10, 20, 100, 40]), timed("b", [20, 10, 300, 80])];
  const { results } = await compareVariants(variants, { paths: [], rounds: 4 });
  expect(order.join("")).toBe("abbaabba");
  expect(results).toEqual([
    { name: "a", measures: { ms: { median: 30, min: 10, max: 100, ratio: 1 } } },
    { name: "b", measures: { ms: { median: 50, min: 10, max: 300, ratio: 2 } } },
  ]);
});

test.each([
  ["not fired", { fired: false }, /"b": the setting under test never/],
  ["output changed", { output: "other" }, /"b": expected .*"same", and got "other"/],
  ["not a number", { measures: { ms: 0 / 0 } }, /"b": expected a number for ms, got NaN/],
])("a run is refused in any round: %s", async (reason, fault, message) => {
  let runs = 0;
  const variants = [variant("a"), variant("b", () => (++runs === 3 ? fault : {}))];
  await expect(compareVariants(variants, { paths: [] })).rejects.toMatchObject(refusal(reason, message));
  expect(runs).toBe(3);
});

test("an abort stops before the next run", async () => {
  const controller = new AbortController();
  const second = vi.fn();
  const variants = [variant("a", () => controller.abort(new Error("stop"))), variant("b", second)];
  await expect(compareVariants(variants, { paths: [], signal: controller.signal })).rejects.toThrow("stop");
  expect(second).not.toHaveBeenCalled();
});

describe("with scripted counters", () => {
  /** /a and /also-a share a device that delivers 1000 bytes a run. /b's delivers 5000, and /c's has no counter. */
  function compare(subject) {
    const totals = { a: 0, b: 0 };
    vi.mocked(isInMemory).mockReturnValue(false);
    vi.mocked(counterOf).mockImplementation((path) => ({ "/a": "a", "/also-a": "a", "/b": "b" })[path]);
    vi.mocked(deliveredBytes).mockImplementation((counter) => totals[counter]);
    const run = () => Object.assign(totals, { a: totals.a + 1000, b: totals.b + 5000 }) && subject.run();
    return compareVariants([{ ...subject, run }], { paths: ["/a", "/also-a", "/b", "/c"] });
  }

  test("a path without counters is taken on its reader's word, and the result says so", async () => {
    const { evidence } = await compare(reading({ path: "/a", bytesRead: 1000 }, { path: "/c", bytesRead: 9000 }));
    expect(evidence).toContainEqual({ path: "/a", kind: "block counters" });
    expect(evidence).toContainEqual({ path: "/c", kind: "reader's report" });
  });

  test.each([
    [[{ path: "/a", bytesRead: 1050 }], /1050 bytes from \/a, and the device delivered 1000/],
    [["/a", "/also-a"].map((path) => ({ path, bytesRead: 1000 })), /from \/also-a, and the device delivered 0/],
    [[{ path: "/c", bytesRead: 1, direct: false }], /\/c was read through the page cache/],
    [[{ path: "/d", bytesRead: 1 }], /\/d, which was not watched/],
    [[{ path: "/a", bytesRead: 0 }], /read nothing/],
  ])("refuses %j", async (reads, message) => {
    await expect(compare(reading(...reads))).rejects.toMatchObject(refusal("not from the drives", message));
  });
});

test.skipIf(!counterOf(tmpdir()))(
  "a real device's counters confirm direct reads and expose a false claim",
  async () => {
    const path = join(scratchFolder(), "data");
    const bytes = new Uint8Array(4 * 2 ** 20).fill(7);
    const file = openSync(path, "w");
    writeSync(file, bytes);
    fsyncSync(file);
    closeSync(file);
    const drive = new NativeDrive({ name: "disk" });
    const claiming = (bytesRead) =>
      variant("reader", async () => {
        await drive.read({ path, offset: 0 }, bytes);
        return { reads: [{ path, bytesRead, direct: true }] };
      });
    const { evidence } = await compareVariants([claiming(bytes.length)], { paths: [path] });
    expect(evidence).toEqual([{ path, kind: "block counters" }]);
    // More than other tests can read meanwhile.
    await expect(compareVariants([claiming(1e12)], { paths: [path] })).rejects.toThrow(/the device delivered/);
    drive.close();
  },
);

test.skipIf(!existsSync("/dev/shm"))("a folder in memory is no drive", async () => {
  const comparison = compareVariants([reading({ path: "/dev/shm", bytesRead: 1 })], { paths: ["/dev/shm"] });
  await expect(comparison).rejects.toMatchObject(refusal("not from the drives", /is in memory/));
});
