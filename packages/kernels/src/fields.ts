// What the table in ops.ts is written in.
//
// A size is a formula of names and whole numbers: factors joined by " * ", each a sum, such as "heads * (a + b)".
// Fields are read in order, and each size may bring in one new name, whose value follows from the operand.
import type { Tensor, Weights } from "./backend.ts";
import { FORMAT_NAMES, type WeightFormat } from "./formats.ts";

export interface Shaped {
  readonly rows: string;
  readonly columns: string;
  readonly written?: boolean;
}

export type Field = { readonly fallback?: number | boolean } & (
  | (Shaped & { readonly type: "tensor"; readonly optional?: boolean })
  | (Shaped & { readonly type: "weights"; readonly formats: readonly WeightFormat[] })
  | (Shaped & { readonly type: "array" })
  | { readonly type: "indices"; readonly below: string }
  | { readonly type: "size"; readonly least: number; readonly most?: string }
  | { readonly type: "number"; readonly least: number }
  | { readonly type: "flag" }
  | { readonly type: "choice"; readonly choices: readonly string[] }
  | { readonly type: "group"; readonly fields: Fields }
);

export type Fields = Readonly<Record<string, Field>>;

/** `value` exists only as a type. */
export type FieldOf<T> = Field & { readonly value?: [T] };

export type ValueOf<F> = F extends { readonly value?: [infer T] } ? T : never;

/** The object that some fields describe. */
export type ValuesOf<F> = { readonly [K in keyof F as undefined extends ValueOf<F[K]> ? never : K]: ValueOf<F[K]> } & {
  readonly [K in keyof F as undefined extends ValueOf<F[K]> ? K : never]?: ValueOf<F[K]>;
};

export function input(rows: string, columns: string): FieldOf<Tensor> {
  return { type: "tensor", rows, columns };
}

export function optional(rows: string, columns: string): FieldOf<Tensor | undefined> {
  return { type: "tensor", rows, columns, optional: true };
}

/** The operation writes it, and may read it first. */
export function output(rows: string, columns: string): FieldOf<Tensor> {
  return { type: "tensor", rows, columns, written: true };
}

export function weights(rows: string, columns: string, formats = FORMAT_NAMES, written = false): FieldOf<Weights> {
  return { type: "weights", rows, columns, formats, written };
}

/** In host memory, with no gaps between rows. */
export function array(rows: string, columns: string): FieldOf<Float32Array> {
  return { type: "array", rows, columns };
}

/** They are distinct. */
export function indices(below: string): FieldOf<Uint32Array> {
  return { type: "indices", below };
}

/** A whole number, which later sizes know by the field's name. */
export function size(least: number, most?: string): FieldOf<number> {
  return { type: "size", least, most };
}

/** It is finite. */
export function number(least = Number.NEGATIVE_INFINITY): FieldOf<number> {
  return { type: "number", least };
}

export const flag: FieldOf<boolean> = { type: "flag" };

/** A size, number or flag that may be left out. */
export function orElse<T extends number | boolean>(field: FieldOf<T>, fallback: NoInfer<T>): FieldOf<T | undefined> {
  return { ...field, fallback };
}

export function choice<const T extends string>(...choices: T[]): FieldOf<T> {
  return { type: "choice", choices };
}

/** Numbers, flags and choices that several operations share. */
export function group<F extends Fields>(fields: F): FieldOf<ValuesOf<F>> {
  return { type: "group", fields };
}

/** Values for the names in an operation's sizes, and for its fields that hold no data. */
export type Sample = Readonly<Record<string, unknown>>;

export interface Operation {
  readonly fields: Fields;
  /** Small cases for fuzzing and self-tests. All but the first give only what differs from it. */
  readonly samples: readonly Sample[];
}
