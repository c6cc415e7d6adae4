// All text comes in here. Whatever cannot be read exactly is an error: a replaced byte would change the prompt.
import { createReadStream } from "node:fs";
import { addAbortSignal } from "node:stream";
import { TextDecoder } from "node:util";
import { note } from "./status.ts";

/** In characters. A prompt that fills K3's context of a million tokens has about four million. */
export const MAX_PROMPT_LENGTH = 16_000_000;
export const MAX_TEXT_LENGTH = 64_000_000;
export const SILENCE_MS = 2000;

/** The pieces of a file, or of standard input without a path: UTF-8, or UTF-16 with a byte order mark. */
export async function* textPieces(
  path: string | undefined,
  maxLength: number,
  signal?: AbortSignal,
): AsyncGenerator<string> {
  const name = path ?? "standard input";
  const source = path === undefined ? process.stdin : createReadStream(path);
  let decoder: TextDecoder | undefined;
  let length = 0;
  try {
    for await (const bytes of signal ? addAbortSignal(signal, source) : source) {
      const { getBOMEncoding } = await import("@exodus/bytes/encoding-lite.js");
      decoder ??= new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true });
      const text = decoder.decode(bytes, { stream: true });
      length += text.length;
      if (length > maxLength) {
        throw new Error(
          `Expected at most ${maxLength.toLocaleString("en")} characters in ${name}, found more. Split it.`,
        );
      }
      // Zeros are valid UTF-8, but no text has them around a letter.
      if (/\0[^\0]\0/.test(text)) {
        throw new Error(
          `Expected text in ${name}, found zeros, as in UTF-16 without a byte order mark. Save it as UTF-8.`,
        );
      }
      yield text;
    }
    // This throws if the text ends inside a character.
    decoder?.decode();
  } catch (cause) {
    signal?.throwIfAborted();
    const { code } = cause as NodeJS.ErrnoException;
    if (code === undefined) throw cause;
    if (code === "ERR_ENCODING_INVALID_ENCODED_DATA") {
      throw new Error(
        `Expected ${decoder?.encoding.toUpperCase()} text in ${name}, found other bytes. Save it as UTF-8.`,
        { cause },
      );
    }
    const found = { ENOENT: "no such file", EISDIR: "a folder" }[code] ?? `nothing that can be read (${code})`;
    throw new Error(`Expected a text file at ${name}, found ${found}. Check the path.`, { cause });
  }
}

/** Reads a file, or standard input without a path. Only a byte order mark is removed. */
export async function readText(path: string | undefined, maxLength: number): Promise<string> {
  const silence = setTimeout(() => {
    clearTimeout(silence);
    note(path ? `Waiting for ${path}.` : "Waiting for standard input to end. If it has no text, add < /dev/null.");
  }, SILENCE_MS);
  let text = "";
  try {
    for await (const piece of textPieces(path, maxLength)) {
      silence.refresh();
      text += piece;
    }
    return text;
  } finally {
    clearTimeout(silence);
  }
}

/** Each line of standard input that is not blank, as soon as it is there: its writer may wait for a reply. */
export async function* inputLines(
  maxLength: number,
  signal?: AbortSignal,
): AsyncGenerator<{ text: string; line: number }> {
  let [rest, line, endedInCr] = ["", 1, false];
  for await (const piece of textPieces(undefined, maxLength, signal)) {
    const [first, ...others] = (endedInCr ? piece.replace(/^\n/, "") : piece).split(/\r\n?|\n/);
    endedInCr = piece.endsWith("\r");
    rest += first;
    for (const next of others) {
      if (rest.trim() !== "") yield { text: rest, line };
      [rest, line] = [next, line + 1];
    }
  }
  if (rest.trim() !== "") yield { text: rest, line };
}
