// A model declares its weights as a tree of these. One declaration serves the header check, the loader and the
// writer of synthetic checkpoints.
import type { TensorNeed } from "@k3-engine/expert-store";
import type { Tensor, Weights } from "@k3-engine/kernels";
import { State, StateLayout } from "../state/state.ts";
import { FLOATS, type Storage, storedTensors } from "./storage.ts";

/** The weights of a projection. */
export class Matrix {
  constructor(
    readonly name: string,
    readonly rows: number,
    readonly columns: number,
    /** Never rounded to int8: a router's small errors would change which experts run. */
    readonly sensitive = false,
    readonly storage: Storage = FLOATS,
  ) {}

  /** Its values, and then its scales if it has any. */
  get needs(): TensorNeed[] {
    return storedTensors(this.storage, this.name, this.rows, this.columns);
  }
}

/** A small tensor that is held in float32: the last dimension as columns, the others as rows. */
export class Vector {
  constructor(
    readonly name: string,
    readonly shape: readonly number[],
    /** The stored tensor may be longer and of any shape; only its first values count. */
    readonly padded = false,
  ) {}

  get length(): number {
    return product(this.shape);
  }

  get needs(): TensorNeed[] {
    const shape = this.padded ? (found: readonly number[]) => product(found) >= this.length : this.shape;
    return [{ name: this.name, dtypes: Object.keys(FLOATS.formats), shape }];
  }
}

/** A declaration with its weights loaded. State declarations stay, as keys into a sequence. */
export type Loaded<T> = T extends Matrix
  ? Weights
  : T extends Vector
    ? Tensor
    : T extends State
      ? T
      : T extends object
        ? { readonly [K in keyof T]: Loaded<T[K]> }
        : T;

export function product(shape: readonly number[]): number {
  return shape.reduce((a, b) => a * b, 1);
}

function isBranch(node: unknown): node is object {
  return typeof node === "object" && node !== null && Object.getPrototypeOf(node) === Object.prototype;
}

export function leavesOf(tree: unknown): unknown[] {
  return isBranch(tree) || Array.isArray(tree) ? Object.values(tree).flatMap(leavesOf) : [tree];
}

export function weightsIn(tree: unknown): (Matrix | Vector)[] {
  return leavesOf(tree).filter((leaf) => leaf instanceof Matrix || leaf instanceof Vector);
}

/** Several layers may name one state. */
export function stateLayoutOf(tree: unknown): StateLayout {
  return new StateLayout([...new Set(leavesOf(tree))].filter((leaf) => leaf instanceof State));
}

export function withWeights<T>(tree: T, loaded: ReadonlyMap<unknown, Weights | Tensor>): Loaded<T> {
  if (!isBranch(tree)) return (loaded.get(tree) ?? tree) as Loaded<T>;
  return Object.fromEntries(Object.entries(tree).map(([key, node]) => [key, withWeights(node, loaded)])) as Loaded<T>;
}
