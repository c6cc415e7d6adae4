export { type BackendName, type BackendOptions, openBackend } from "./backends/choose.ts";
export type { GpuKind } from "./backends/gpu.ts";
export { describeCacheUse } from "./cache-use.ts";
export { type DownloadOptions, findModel, pullModel } from "./download.ts";
export type { ReadStats } from "./engine/engine.ts";
export { isMachineLimit, MemoryError, ModelError, RequestError } from "./errors.ts";
export type { Constraint, TokenMask, TokenMatcher } from "./generation/constraint.ts";
export { Conversation, type Turn } from "./generation/conversation.ts";
export type { Cursor } from "./generation/cursor.ts";
export type { GenerationState, GenerationStats } from "./generation/decoding.ts";
export type { Drafter, DraftOutcome, DraftRequest, Drafts } from "./generation/drafter.ts";
export type { ChatEvent, EndEvent, ReplyParts, TextEvent, ToolCallEvent } from "./generation/events.ts";
export type { Chat, Generation, Step } from "./generation/generation.ts";
export {
  type ChatOptions,
  DEFAULT_CHAT_TOKENS,
  type GenerateOptions,
  type SampledToken,
} from "./generation/options.ts";
export { type Identities, identifyModel, type ModelIdentity } from "./identity.ts";
export type { LoadOptions, WithSizes } from "./load-options.ts";
export type { CardPlan, MemoryPlan } from "./memory/plan.ts";
export type { BackendMemory, MemoryOptions } from "./memory/request.ts";
export { loadModel, type Model } from "./model.ts";
export { type InspectOptions, inspectModel, type ModelInfo, type Prompt } from "./model-info.ts";
export { forgetModelDrives, type PlaceModelOptions, placeModel, verifyModel } from "./placement.ts";
export { type Preview, previewModel } from "./preview.ts";
export type { SamplingOptions } from "./sampling.ts";
export type { Activity } from "./sharing/batcher.ts";
export { clearStates, type SavedStates, savedStates } from "./state/files-folder.ts";
export * from "./stored-models.ts";
