/** A range of a file. */
export interface Span {
  readonly path: string;
  /** From the start of the file. */
  readonly offset: number;
  readonly byteLength: number;
}

/** Where a tensor lies. */
export interface TensorInfo extends Span {
  readonly name: string;
  /** As safetensors spells it: `BF16`, `F32`, `U8` and so on. */
  readonly dtype: string;
  readonly shape: readonly number[];
}

/** A tensor that a model will use, and the forms that it accepts. */
export interface TensorNeed {
  readonly name: string;
  readonly dtypes: readonly string[];
  readonly shape: readonly number[] | ((shape: readonly number[]) => boolean);
}

export function hasShape(actual: readonly number[], expected: TensorNeed["shape"]): boolean {
  if (typeof expected === "function") return expected(actual);
  return actual.length === expected.length && actual.every((size, axis) => size === expected[axis]);
}
