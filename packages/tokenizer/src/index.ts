export { CHAT_FIELDS } from "./chat-check.ts";
export type { ChatMessage, ChatRequest, MessageContent, MessageToolCall } from "./chat-request.ts";
export { declaredTools, REASONING_EFFORTS, type ReasoningEffort } from "./chat-request.ts";
export { TextTooLongError } from "./length.ts";
export { loadTokenizer } from "./load.ts";
export { localTime } from "./time.ts";
export type {
  GrammarOptions,
  Reply,
  ReplyEvent,
  ReplyGrammar,
  ReplyMatcher,
  ReplyParser,
  StreamDecoder,
  Tokenizer,
  ToolCall,
} from "./tokenizer.ts";
