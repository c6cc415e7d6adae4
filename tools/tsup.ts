import type { Options } from "tsup";

type Entries = Record<string, string>;
const INDEX: Entries = { index: "src/index.ts" };

/** The build settings that every package shares: ESM with types, for the oldest Node we support. */
export function library(entry: Entries = INDEX): Options {
  // `tsc` checks the types once for all packages, which halves the time that each takes to write its own.
  const dts = { entry, compilerOptions: { noCheck: true } };
  return { entry, format: "esm", target: "node20", dts, clean: true, silent: true };
}

/** Adds the script that compiles the addon where no prebuilt one loads. */
export function libraryWithAddon(entry: Entries = INDEX): Options {
  return { ...library(entry), entry: { ...entry, "build-addon": "../../tools/addon/fallback.ts" } };
}
