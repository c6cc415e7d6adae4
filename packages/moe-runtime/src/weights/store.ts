import type { EngineStore, ScheduledStore } from "@k3-engine/expert-store/internal";

/** Where an engine gets its weights: a checkpoint's `EngineStore`, or the rehearsal's pool. */
export type Store = ScheduledStore &
  Pick<EngineStore, "expertBytes" | "tensor" | "piecesOf" | "readTensor"> &
  Pick<EngineStore, "readExpert" | "prefetchExpert" | "expertFiles" | "reopenExpert">;
