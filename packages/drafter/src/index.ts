export { chatFormatDrafter } from "./chat-format.ts";
export { autoDrafter } from "./controller/auto.ts";
export { modelDrafter } from "./model.ts";
export { ngramDrafter } from "./ngram.ts";
