// What the `k3` command needs beyond the library. It is not for users, and may change in any release.
export type { LoadOptions, MemoryOptions } from "../index.ts";
export { availableMemory, type Machine } from "../memory/machine.ts";
export type * from "../rehearsal/contract.ts";
export { createRehearsalPool } from "../rehearsal/rehearsal.ts";
export { readRoutes } from "../rehearsal/route-file.ts";
export { type SyntheticOptions, writeSyntheticCheckpoint } from "../synthetic/checkpoint.ts";
export { RELEASE_SIZES, type Shape, type Sizes } from "../synthetic/shapes.ts";
