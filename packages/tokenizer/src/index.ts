export { CHAT_FIELDS } from "./chat-check.ts";
export type { ChatMessage, ChatRequest, MessageContent, MessageToolCall } from "./chat-request.ts";
export { declaredTools } from "./chat-request.ts";
export { TextTooLongError } from "./length.ts";
export { loadTokenizer } from "./load.ts";
export { localTime } from "./time.ts";
export type { Reply, ReplyEvent, ReplyParser, StreamDecoder, Tokenizer, ToolCall } from "./tokenizer.ts";
