export type { ChatMessage, ChatRequest, MessageContent, MessageToolCall } from "./chat-request.ts";
export { CHAT_FIELDS, declaredTools } from "./chat-request.ts";
export { loadTokenizer } from "./load.ts";
export { localTime } from "./time.ts";
export type { Reply, ReplyEvent, ReplyParser, StreamDecoder, Tokenizer, ToolCall } from "./tokenizer.ts";
