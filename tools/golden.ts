// What Moonshot's own model code computes on fixtures/tiny. fixtures/README.md describes the files.
import { readFileSync } from "node:fs";
import { fixture } from "./fixtures.ts";

export interface GoldenCase {
  readonly name: string;
  readonly text: string;
  readonly promptIds: number[];
  readonly greedyIds: number[];
  readonly greedyBytesHex: string;
  readonly stopsAtEos: boolean;
}

export const goldenCases: GoldenCase[] = JSON.parse(readFileSync(fixture("tiny-expected/cases.json"), "utf8")).cases;

/** An F32, I32 or U8 tensor of a safetensors fixture, split along its first dimension. */
export function expectedRows(name: string, path = "tiny-expected/logits.safetensors"): number[][] {
  const file = readFileSync(fixture(path));
  const dataOffset = 8 + Number(file.readBigUInt64LE());
  const { dtype, shape, data_offsets } = JSON.parse(file.toString("utf8", 8, dataOffset))[name];
  const { buffer } = new Uint8Array(file.subarray(dataOffset + data_offsets[0], dataOffset + data_offsets[1]));
  const values =
    dtype === "U8" ? new Uint8Array(buffer) : dtype === "I32" ? new Int32Array(buffer) : new Float32Array(buffer);
  return splitRows(values, shape[0]);
}

export function splitRows(values: Float32Array | Int32Array | Uint8Array, rows: number): number[][] {
  const width = values.length / rows;
  return Array.from({ length: rows }, (_, row) => [...values.subarray(row * width, (row + 1) * width)]);
}

/** ‖got − want‖ / ‖want‖ */
export function relativeError(got: ArrayLike<number>, want: readonly number[]): number {
  if (got.length !== want.length) return Number.POSITIVE_INFINITY;
  const squares = (of: (value: number, i: number) => number): number =>
    want.reduce((sum, v, i) => sum + of(v, i) ** 2, 0);
  return Math.sqrt(squares((value, i) => got[i] - value) / squares((value) => value));
}
