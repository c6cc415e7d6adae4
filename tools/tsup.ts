import type { Options } from "tsup";

/** The build settings that every package shares: ESM with types, for the oldest Node we support. */
export function library(entry: Record<string, string> = { index: "src/index.ts" }): Options {
  return { entry, format: "esm", target: "node20", dts: true, clean: true, silent: true };
}
