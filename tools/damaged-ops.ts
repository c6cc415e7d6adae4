// Small operations of every kind with some of their numbers changed, for fuzzing a backend's checks.
import {
  type Address,
  type Memory,
  type Op,
  type OperandSource,
  sampleOps,
  VARIANTS,
  weightBytes,
} from "@k3-engine/kernels";
import fc from "fast-check";

/** Each operand fills a memory of its own, so that any access past it is an access past an allocation. */
export function allSamples(allocate: (byteLength: number) => Memory): Op[] {
  const at = (byteLength: number): Address => ({ memory: allocate(byteLength), byteOffset: 0 });
  const source: OperandSource = {
    tensor: (rows, columns) => ({ ...at(rows * columns * 4), rows, columns, stride: columns }),
    weights(format, rows, columns) {
      const { values, scales } = weightBytes(format, rows, columns);
      return { format, rows, columns, values: at(values), scales: at(scales) };
    },
  };
  const ops = VARIANTS.flatMap((variant) => sampleOps(variant, source));
  const mixed = ops.flatMap((op) =>
    op.kind === "expert" ? { ...op, up: source.weights("int8", op.up.rows, op.up.columns) } : [],
  );
  return [...ops, ...mixed];
}

const SMALL = [0, 1, 2, 3, 4, 8, 16, 31, 32, 33, 64, 65];
const AWKWARD = [-1, 0.5, Number.NaN, Infinity, 2 ** 31, 2 ** 32, 2 ** 32 + 64, 2 ** 52, 2 ** 53 - 1, 2 ** 64];

/** A change hits one number, or all that equal it, which often leaves the shapes in agreement. */
export function damagedNumbers<T extends Pick<Op, "kind">>(samples: readonly T[]): fc.Arbitrary<T> {
  const value = fc.oneof(fc.constantFrom(...SMALL), fc.constantFrom(0), fc.constantFrom(...AWKWARD));
  const changes = fc.array(fc.tuple(fc.nat(1000), value, fc.boolean()), { minLength: 1, maxLength: 3 });
  const kinds = [...new Set(samples.map(({ kind }) => kind))];
  const evenly = fc.oneof(...kinds.map((kind) => fc.constantFrom(...samples.filter((sample) => sample.kind === kind))));
  return fc.noBias(fc.tuple(evenly, changes)).map(([sample, all]) =>
    all.reduce((op, [pick, put, everywhere]) => {
      const numbers: number[] = [];
      mapNumbers(op, (number) => numbers.push(number));
      const chosen = pick % numbers.length;
      let place = 0;
      return mapNumbers(op, (number) =>
        (everywhere ? number === numbers[chosen] : place++ === chosen) ? put : number,
      );
    }, sample),
  );
}

function mapNumbers<T>(value: T, change: (number: number) => number): T {
  if (typeof value === "number") return change(value) as T;
  if (value instanceof Uint32Array) return value.map(change) as T;
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || "byteLength" in value) return value;
  if (Array.isArray(value)) return value.map((inner) => mapNumbers(inner, change)) as T;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, mapNumbers(inner, change)])) as T;
}
