// What k3's other packages need beyond the library. It is not for users, and may change in any release.
export { openTested } from "../backends/choose.ts";
export type { Trial } from "../backends/trial.ts";
export {
  CALLBACK,
  COUNT,
  checkOptions,
  FLAG,
  isListOf,
  isText,
  type Rules,
  SIGNAL,
  TEXT,
  TEXTS,
} from "../check-options.ts";
export type { Engine } from "../engine/engine.ts";
export { startEngine } from "../engine/load-engine.ts";
export { samplingOf } from "../generation/sampling.ts";
export type { LoadOptions, MemoryOptions } from "../index.ts";
export { type LayerTimes, timeLayers } from "../layer-timing.ts";
export { readLoadOptions } from "../load-options.ts";
export { availableMemory, type Machine } from "../memory/machine.ts";
export type { Architecture } from "../models/architecture.ts";
export { architectureOf } from "../models/index.ts";
export { k3Config } from "../models/kimi-config.ts";
export { configOf, RELEASE_SIZES, type Shape, type Sizes } from "../models/kimi-sizes.ts";
export { gigabytes, sum } from "../numbers.ts";
export { type PassOptions, type Segment, startOf } from "../pass/segment.ts";
export { architectureToPreview } from "../preview.ts";
export { Batcher } from "../sharing/batcher.ts";
export type { Task } from "../sharing/task.ts";
export { anySignal } from "../signals.ts";
export type { Sequence } from "../state/sequence.ts";
export type { ExpertsSpec, TablesSpec } from "../weights/model-weights.ts";
export { PIECE_BYTES } from "../weights/pieces.ts";
export { Matrix, product, type Vector, weightsIn } from "../weights/spec.ts";
export type { Store } from "../weights/store.ts";
