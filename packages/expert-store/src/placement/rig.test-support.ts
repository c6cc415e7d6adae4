// A checkpoint, a state folder and two drives for each test, and faults for those drives.
import { join } from "node:path";
import { type Extent, NativeDrive } from "@k3-engine/io-scheduler";
import { afterEach, expect, onTestFinished, vi } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { type DriveRequest, type ExpertStore, openStore, type Plan, place } from "../index.ts";
import {
  EXPERT_BYTES,
  EXPERTS,
  LAYERS,
  layout,
  noise,
  ROW_BYTES,
  ROWS,
  writeCheckpoint,
} from "./placement.test-support.ts";

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

export const ALL: number[][] = LAYERS.flatMap((layer) =>
  Array.from({ length: EXPERTS }, (_, expert) => [layer, expert]),
);

interface Rig extends Record<"root" | "model" | "a" | "b", string> {
  places: Record<string, Extent>;
  fill(...drives: (string | DriveRequest)[]): Promise<Plan>;
}

export function setUp(): Rig {
  const root = scratchFolder();
  vi.stubEnv("XDG_STATE_HOME", join(root, "state"));
  const [model, a, b] = ["model", "ssd-a", "ssd-b"].map((name) => join(root, name));
  const fill: Rig["fill"] = (...drives) =>
    place(model, layout, { drives: drives.map((drive) => (typeof drive === "string" ? { path: drive } : drive)) });
  return { root, model, a, b, places: writeCheckpoint(model), fill };
}

interface Opened {
  store: ExpertStore;
  warnings: string[];
  /** Of its drives. */
  paths: string[];
  close(): Promise<void>;
}

export async function open(model: string, drives: string[] = [], needs = layout): Promise<Opened> {
  const warnings: string[] = [];
  const store = await openStore(model, { ...needs, drives, onWarning: (text) => warnings.push(text) });
  const close = (): Promise<void> => store.close();
  onTestFinished(close);
  return { store, warnings, close, paths: store.stats().drives.map(({ path }) => path) };
}

export async function expectRightBytes(store: ExpertStore, seed = 1): Promise<void> {
  const leases = await Promise.all(ALL.map(([layer, expert]) => store.readExpert(layer, expert)));
  const wrong = ALL.filter((at, i) => !noise(at.join("."), EXPERT_BYTES, seed).equals(leases[i].parts[0]));
  expect(wrong).toEqual([]);
  const table = noise("embedding", ROWS * ROW_BYTES, seed);
  expect(table.equals((await store.readTensor("embedding")).bytes)).toBe(true);
  const row = await store.readTensor("embedding", { offset: 299 * ROW_BYTES, byteLength: ROW_BYTES });
  expect(table.subarray(-ROW_BYTES).equals(row.bytes)).toBe(true);
  for (const lease of [...leases, row]) lease.release();
}

type Fault = (extent: Extent, into: Uint8Array) => Promise<undefined>;

/** Replaces the reads of every file below a folder. */
export function breakReads(folder: string, instead: Fault): void {
  const { read } = NativeDrive.prototype;
  vi.spyOn(NativeDrive.prototype, "read").mockImplementation(function (this: NativeDrive, extent, into, options) {
    return extent.path.startsWith(folder) ? instead(extent as Extent, into) : read.call(this, extent, into, options);
  });
}

export const stall: Fault = () => new Promise(() => {});
export const fail: Fault = ({ path }) =>
  Promise.reject(Object.assign(new Error(`Cannot read ${path}.`), { code: "EIO" }));
export const zeros: Fault = async (_, into) => void into.fill(0);
