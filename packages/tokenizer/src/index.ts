export { CHAT_FIELDS } from "./chat-check.ts";
export type {
  ChatMessage,
  ChatRequest,
  ImagePart,
  LazyImage,
  MessageContent,
  MessageToolCall,
  Pixels,
} from "./chat-request.ts";
export { declaredTools, REASONING_EFFORTS, type ReasoningEffort } from "./chat-request.ts";
export { TextTooLongError } from "./length.ts";
export { loadTokenizer, type TokenizerOptions } from "./load.ts";
export { localTime } from "./time.ts";
export type * from "./tokenizer.ts";
