export { type AutoDrafterOptions, autoDrafter } from "./controller/auto.ts";
export { type DraftedLoadOptions, loadWithDrafter } from "./load.ts";
export type { DraftSource } from "./source.ts";
export { chatFormatDrafter } from "./sources/chat-format.ts";
export { modelDrafter } from "./sources/model.ts";
export { ngramDrafter } from "./sources/ngram.ts";
