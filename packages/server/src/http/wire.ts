// How each API frames a stream, and words a failure.
import type { ApiError } from "../answers/errors.ts";
import { anthropicError } from "../anthropic/format.ts";

export interface Wire {
  /** Gets the chunk's place in its stream. */
  frame(chunk: object, index: number): string;
  readonly streamEnd: string;
  errorBody(error: ApiError): object;
  errorChunk(error: ApiError): object;
}

const data = (chunk: object): string => `data: ${JSON.stringify(chunk)}\n\n`;
const named = (chunk: object): string => `event: ${(chunk as { type: string }).type}\n${data(chunk)}`;
const errorBody = ({ body }: ApiError): object => body;

const CHAT: Wire = { frame: data, streamEnd: "data: [DONE]\n\n", errorBody, errorChunk: errorBody };
const ANTHROPIC: Wire = { frame: named, streamEnd: "", errorBody: anthropicError, errorChunk: anthropicError };
const RESPONSES: Wire = {
  frame: (chunk, index) => named({ ...chunk, sequence_number: index }),
  streamEnd: "",
  errorBody,
  // The event's type has the fields at its top, and the clients raise an error only for `error`.
  errorChunk: ({ body }) => ({ ...body.error, ...body, type: "error" }),
};

export function wireOf(path: string): Wire {
  return path.startsWith("/v1/messages") ? ANTHROPIC : path.startsWith("/v1/responses") ? RESPONSES : CHAT;
}
