import type { EngineStore } from "@k3-engine/expert-store/internal";

/** Where an engine gets its weights: a checkpoint's `EngineStore`, or the rehearsal's pool. */
export type Store = AsyncDisposable &
  Pick<
    EngineStore,
    | "scheduler"
    | "expertBytes"
    | "tensor"
    | "piecesOf"
    | "readTensor"
    | "readExpert"
    | "prefetchExpert"
    | "locateExpert"
    | "reopenExpert"
    | "createCache"
    | "reserveBuffers"
    | "releaseIdleBuffers"
    | "onBufferDropped"
    | "stats"
  >;
