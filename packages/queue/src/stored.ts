// Every value that k3 writes to Redis carries the format's version.
import { parsed } from "@k3-engine/server/internal";
import type { z } from "zod";

export const VERSION = 2;
export const PREFIX = "k3";
/** How long Redis keeps what no batch asks for. */
export const KEEP_SECONDS: number = 7 * 24 * 3600;

export function encode(value: unknown): string {
  return JSON.stringify({ version: VERSION, value });
}

export function decode<T>(schema: z.ZodType<T>, text: string | undefined, what: string, expected = VERSION): T | Error {
  const { version, value } = (parsed(text) ?? {}) as { version?: unknown; value?: unknown };
  if (typeof version === "number" && version !== expected) {
    return new Error(
      `Expected ${what} of version ${expected}, found ${version}. Use one version of k3 on all machines.`,
    );
  }
  const found = version === expected ? schema.safeParse(value).data : undefined;
  return found ?? new Error(`Expected ${what} in the queue, found other data. Let only k3 write to keys under k3:.`);
}
