export { type ChatDecodeOptions, decodeChat } from "./chat.ts";
export { type DecodeOptions, decodeParts, readBytes, readParts } from "./files.ts";
export { LIMITS, MediaError } from "./limits.ts";
export type { Image, Part, PdfPages, Pixels } from "./parts.ts";
