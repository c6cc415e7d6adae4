import type { ExpertStore } from "@k3-engine/expert-store";

/** Where an engine gets its weights: a checkpoint's `ExpertStore`, or the rehearsal's pool. */
export type Store = AsyncDisposable &
  Pick<
    ExpertStore,
    | "scheduler"
    | "expertBytes"
    | "tensor"
    | "piecesOf"
    | "readTensor"
    | "readExpert"
    | "prefetchExpert"
    | "locateExpert"
    | "createCache"
    | "releaseIdleBuffers"
    | "onBufferDropped"
    | "stats"
  >;
