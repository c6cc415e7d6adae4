// The Metal host, linked against native/stand-in in place of macOS.
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { GpuAddon } from "@k3-engine/gpu-kernels";
import { buildWithEmulator } from "../../../gpu-kernels/src/emulator/build.test-support.ts";

export interface Report {
  readonly violations: string[];
  /** The kinds of the objects that have not been released. */
  readonly alive: string[];
  /** How often each selector was sent. */
  readonly sent: Record<string, number>;
  /** Of each committed command buffer. */
  readonly dispatches: number[];
  /** What each residency set holds. */
  readonly setBytes: number[];
  readonly unwiredBindings: number;
  /** Calls that added to, took from or committed a residency set. */
  readonly residencyChanges: number;
  readonly mostInFlight: number;
}

export interface StandIn extends GpuAddon {
  /** Starts afresh, with these fields of `Scene` in native/stand-in/runtime.h changed. */
  play(scene: Record<string, number | boolean | string>): void;
  report(): Report;
  /** Each as `RECEIVER SELECTOR`, with `+` before the receiver of a class method. */
  methods(): string[];
  sendWrongTypes(): void;
}

export function nativeSources(folder: string): string[] {
  const path = fileURLToPath(new URL(`../../native/${folder}`, import.meta.url));
  return readdirSync(path).map((name) => join(path, name));
}

export async function loadStandIn(): Promise<StandIn> {
  const host = nativeSources("metal").filter((path) => !/\/(addon|framework)\.cc$/.test(path));
  const sources = [...host, ...nativeSources("stand-in")].filter((path) => path.endsWith(".cc"));
  return createRequire(import.meta.url)(await buildWithEmulator("metal.node", sources, ["-O0"]));
}
