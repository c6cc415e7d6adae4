export { MemoryError, ModelError, RequestError } from "./errors.ts";
export type { Generation, GenerationStats, Step } from "./generation/generation.ts";
export type { GenerateOptions } from "./generation/options.ts";
export { availableMemory } from "./memory/machine.ts";
export type { MemoryPlan } from "./memory/plan.ts";
export { type Preview, previewModel } from "./memory/preview.ts";
export type { MemoryOptions } from "./memory/wishes.ts";
export { type LoadOptions, loadModel, type Model, type ReadStats } from "./model.ts";
export { type InspectOptions, inspectModel, type ModelInfo, type Prompt } from "./model-info.ts";
