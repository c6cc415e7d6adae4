// The table of operations, as checks. They run for every operation, so each kind's are prepared once.
import type { Tensor, Weights } from "./backend.ts";
import { checkFinite, checkIndices, checkTensor, checkWeights, checkWhole, fail } from "./check-operands.ts";
import type { Field, Fields } from "./fields.ts";
import { OPERATIONS, type Op } from "./ops.ts";
import { compile, namesIn, sizeNames, solve } from "./sizes.ts";

/** Checks a value, and notes the sizes that it brings in. */
type Check<T = never> = (value: T, sizes: number[]) => void;

const checks = new Map(Object.entries(OPERATIONS).map(([kind, { fields }]) => [kind, checkOf(fields)]));

/**
 * Throws a RangeError unless every operand has the right shape, is aligned and lies inside its memory, so that a
 * native kernel may trust them. Overlap, and whose memory it is, are not checked. Returns the values of the names in
 * the operation's sizes, in the order of `sizeNames`.
 */
export function checkOp(op: Op): number[] {
  try {
    const sizes: number[] = [];
    const check = checks.get(op.kind) ?? fail("kind", "one of the contract's operations", op.kind);
    check(op, sizes);
    return sizes;
  } catch (error) {
    if (error instanceof RangeError) throw new RangeError(`Bad "${op.kind}" operation. ${error.message}`);
    throw error;
  }
}

function checkOf(fields: Fields, prefix = ""): Check<object> {
  const origins = sizeNames(fields);
  const names = [...origins.keys()];
  const known = new Set<string>();

  /** Gives the size that is expected. If the formula has a new name, that is the size found, if any value leads to it. */
  function expectation(name: string, text: string): (found: number, sizes: number[]) => number {
    const formula = compile(text, names);
    const given = namesIn(text).filter((size) => known.has(size));
    const fresh = namesIn(text).find((size) => !known.has(size));
    if (!fresh) return (_, sizes) => formula(sizes);
    known.add(fresh);
    const index = names.indexOf(fresh);
    return (found, sizes) => {
      sizes[index] = text === fresh ? found : solve(formula, sizes, index, found);
      if (Number.isInteger(sizes[index]) && sizes[index] >= 0) return found;
      const facts = given.map((size) => `, where ${origins.get(size)} makes ${size} ${sizes[names.indexOf(size)]}`);
      return fail(name, text + facts.join(""), found);
    };
  }

  function shapeCheck(name: string, shape: { rows: string; columns: string }): Check<Tensor | Weights> {
    const [rowsOf, columnsOf] = [
      expectation(`${name}.rows`, shape.rows),
      expectation(`${name}.columns`, shape.columns),
    ];
    return (operand, sizes) => {
      const rows = rowsOf(operand.rows, sizes);
      const columns = columnsOf(operand.columns, sizes);
      if (operand.rows === rows && operand.columns === columns) return;
      fail(name, `${rows} x ${columns}`, `${operand.rows} x ${operand.columns}`);
    };
  }

  function fieldCheck(name: string, field: Field): Check {
    switch (field.type) {
      case "tensor": {
        const checkShape = shapeCheck(name, field);
        const own = names.flatMap((size, index) => (origins.get(size) === name ? index : []));
        return (tensor: Tensor, sizes) => {
          if (!tensor && field.optional) {
            for (const index of own) sizes[index] = 0;
            return;
          }
          checkTensor(name, tensor);
          checkShape(tensor, sizes);
        };
      }
      case "weights": {
        const checkShape = shapeCheck(name, field);
        return (weights: Weights, sizes) => {
          checkWeights(name, weights, field.formats);
          checkShape(weights, sizes);
        };
      }
      case "array": {
        const length = compile(`${field.rows} * ${field.columns}`, names);
        return (array: Float32Array, sizes) => {
          if (!(array instanceof Float32Array)) fail(name, "a Float32Array", Object.prototype.toString.call(array));
          if (array.length !== length(sizes)) fail(name, `${length(sizes)} values long`, array.length);
        };
      }
      case "indices": {
        const below = compile(field.below, names);
        return (indices: Uint32Array, sizes) => checkIndices(name, indices, below(sizes));
      }
      case "size": {
        const most = field.most === undefined ? undefined : compile(field.most, names);
        const note = expectation(name, name);
        return (value: number, sizes) => {
          checkWhole(name, value, field.least, most?.(sizes));
          note(value, sizes);
        };
      }
      case "number":
        return (value: number) => checkFinite(name, value, field.least);
      case "flag":
        return () => {};
      case "choice":
        return (value: string) => field.choices.includes(value) || fail(name, field.choices.join(" or "), value);
      case "group":
        return checkOf(field.fields, `${name}.`);
    }
  }

  const steps = Object.entries(fields).map(([key, field]) => ({ key, field, check: fieldCheck(prefix + key, field) }));
  return (values, sizes) => {
    for (const { key, field, check } of steps) check((values?.[key as never] ?? field.fallback) as never, sizes);
  };
}
