// The building blocks of config schemas.
import { z } from "zod";

export const count = z.int().positive();
export const width = count.multipleOf(32);
export const positive = z.number().positive();

/** A switch that is supported one way. A checkpoint that sets it otherwise would be computed wrongly. */
export function only<const T extends string | number | boolean | null>(
  value: T,
): z.ZodOptional<z.ZodNullable<z.ZodLiteral<T>>> {
  return z
    .literal(value, { error: ({ input }) => `expected ${JSON.stringify(value)}, found ${JSON.stringify(input)}` })
    .nullish();
}
