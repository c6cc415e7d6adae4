import type { WeightFormat } from "./backend.ts";

/** The bytes that a matrix's values and its scales take. */
export function weightBytes(format: WeightFormat, rows: number, columns: number): { values: number; scales: number } {
  const count = rows * columns;
  switch (format) {
    case "f32":
      return { values: count * 4, scales: 0 };
    case "bf16":
      return { values: count * 2, scales: 0 };
    case "int8":
      return { values: count, scales: rows * 4 };
    case "mxfp4":
      return { values: count / 2, scales: count / 32 };
    default:
      throw new RangeError(`Expected the weight format f32, bf16, int8 or mxfp4, found ${format}.`);
  }
}
