// The table of operations, as small operations to run.
import type { Tensor, Weights } from "./backend.ts";
import type { Field, Operation, Sample } from "./fields.ts";
import { FORMATS, type WeightFormat } from "./formats.ts";
import { OPERATIONS, type Op } from "./ops.ts";
import { compile, sizeNames } from "./sizes.ts";

/** Where a sample's operands come from. */
export interface OperandSource {
  tensor(rows: number, columns: number, written?: boolean): Tensor;
  weights(format: WeightFormat, rows: number, columns: number, written?: boolean): Weights;
}

/** An operation, with one of the formats that it takes and one way to multiply that. */
export interface Variant {
  readonly kind: Op["kind"];
  readonly format?: WeightFormat;
  readonly exact?: boolean;
}

export const VARIANTS: readonly Variant[] = (Object.keys(OPERATIONS) as Op["kind"][]).flatMap((kind): Variant[] => {
  const { fields }: Operation = OPERATIONS[kind];
  const formats = Object.values(fields).find((field) => field.type === "weights")?.formats;
  if (!formats) return [{ kind }];
  return formats.flatMap((format) =>
    (fields.exact && FORMATS[format].inputRounding ? [false, true] : [false]).map((exact) => ({ kind, format, exact })),
  );
});

/** The table's samples of a variant, and one more for each of `changes` to the first. */
export function sampleOps(variant: Variant, source: OperandSource, changes: readonly Sample[] = []): Op[] {
  const { fields, samples }: Operation = OPERATIONS[variant.kind];
  const names = [...sizeNames(fields).keys()];
  return [...samples, ...changes].map((change) => {
    const sample: Sample = { ...samples[0], ...variant, ...change };
    const sizeOf = (formula: string): number => compile(formula, names)(names.map((name) => sample[name] as number));

    function operandOf(field: Field): unknown {
      if (field.type === "indices") {
        // Of each pair the first, or the second, by turns.
        return Uint32Array.from({ length: sizeOf(field.below) / 2 }, (_, pair) => 2 * pair + (pair % 2));
      }
      if (!("rows" in field)) return field.fallback;
      const [rows, columns] = [sizeOf(field.rows), sizeOf(field.columns)];
      if (field.type === "array") return new Float32Array(rows * columns);
      if (field.type === "tensor") return source.tensor(rows, columns, field.written);
      const format = field.formats.find((format) => format === variant.format) ?? field.formats[0];
      return source.weights(format, rows, columns, field.written);
    }
    const entries = Object.entries(fields).map(([key, field]) => [key, key in sample ? sample[key] : operandOf(field)]);
    return { kind: variant.kind, ...Object.fromEntries(entries) };
  });
}
