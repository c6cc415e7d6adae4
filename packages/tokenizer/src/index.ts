export type { ChatMessage, ChatRequest, MessageContent, MessageToolCall } from "./chat-request.ts";
export { loadTokenizer } from "./load.ts";
export type { Reply, ReplyEvent, ReplyParser, StreamDecoder, Tokenizer, ToolCall } from "./tokenizer.ts";
