// For k3's own packages. Nothing here is a promise to users.
import * as loader from "../../../../tools/addon/load.ts";
import { addon } from "../addon.ts";

export { leaseOf } from "../memory/lease.ts";

/** Searches on another thread. The views must keep their bytes until it settles. */
export function includesByte(views: readonly Uint8Array[], byte: number): Promise<boolean> {
  return addon().includesByte(views, byte);
}

/** In bytes; undefined on other systems. `pageable` is all that is neither wired nor compressed. */
export function macMemory(): Record<"free" | "fileBacked" | "purgeable" | "pageable", number> | undefined {
  return addon().macMemory();
}

/** A process's `phys_footprint`, which has Metal's buffers too; undefined on other systems. */
export function macFootprint(pid: number): number | undefined {
  return addon().macFootprint(pid);
}

/** What to tell the user of an Intel Node on Apple silicon, with the remedy; undefined elsewhere. */
export const rosettaWarning: () => string | undefined = loader.rosettaWarning;
