import { expect, test } from "vitest";
import { rankChanges, spaceToFind } from "./advice.ts";
import { k3Setup } from "./setup.test-support.ts";

const means = { budgetBytes: 16e9, spareBytes: 0, threads: 8, cores: 8, emptyDrives: [] };
const best = (setup, more = {}) => rankChanges(k3Setup(setup), { ...means, ...more })[0];

test("a drive-bound run gets another drive, or the one that it has been shown", () => {
  expect(best({})).toMatchObject({ kind: "drive", gain: expect.closeTo(2) });
  const emptyDrives = [{ path: "/mnt/b", bytesPerSecond: 5e9, freeBytes: 2e12 }];
  expect(best({}, { emptyDrives })).toMatchObject({ kind: "place", gain: expect.closeTo(1.5) });
  expect(best({}, { emptyDrives: [{ ...emptyDrives[0], freeBytes: 1e9 }] }).kind).toBe("drive");
});

test("a streamed trunk asks for memory where that makes it fit, else for a drive of its own", () => {
  const streaming = { streamedBytes: 45e9, trunkSource: { bytesPerSecond: 10e9, inflation: 2, holdsExperts: true } };
  expect(best(streaming, { budgetBytes: 50e9 }).kind).toBe("memory");
  expect(best(streaming).kind).toBe("trunkCopy");
  const exact = rankChanges(k3Setup({ ...streaming, copyKind: undefined }), means);
  expect(exact.map(({ kind }) => kind)).not.toContain("trunkCopy");
});

test("memory and cores that the flags leave unused come before new ones", () => {
  expect(best({}, { spareBytes: 100e9 }).text).toMatch(/^Raise or drop `memory`/);
  const slow = { oneRow: 2e9, manyRows: 2e9 };
  const kernels = { trunk: slow, experts: slow };
  expect(best({ kernels }, { threads: 2 })).toMatchObject({ text: expect.stringMatching(/all 8 cores/), gain: 4 });
  expect(best({ kernels })).toMatchObject({ kind: "cores", gain: 2 });
  expect(best({ kernels, isOnGpu: true })?.kind).not.toBe("cores");
});

test("disk space is counted over all drives", () => {
  expect(spaceToFind(1.56e12, [1e12, 0.6e12])).toBeUndefined();
  expect(spaceToFind(1.56e12, [1e12, 0.5e12])?.text).toMatch(/^Find 60 GB more/);
});
