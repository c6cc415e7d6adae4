// From a file to the parts of a message. Its bytes say what it is, and its name does not.
import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { IMAGE_FORMATS, imageFormatOf, imagesOf } from "./image.ts";
import { Budget, count, LIMITS, MediaError, refusal } from "./limits.ts";
import type { Image, Part, PdfPages } from "./parts.ts";
import { isPdf, pagesOf } from "./pdf.ts";

export interface DecodeOptions {
  /** The model is told it before any text, and messages use it. */
  readonly name?: string;
  /** "image" refuses other files. */
  readonly only?: "image";
  /** The model sees images shrunk to this many pixels on their longer side. Default: its own limit. */
  readonly maxSide?: number;
  /** Default: "auto". */
  readonly pdfPages?: PdfPages;
  readonly signal?: AbortSignal;
}

/** An image, a PDF or a text file, as the parts of a message. Throws a `MediaError`. */
export async function readParts(path: string, options: DecodeOptions = {}): Promise<Part[]> {
  return partsOf(readBytes(path), path, new Budget(), { name: basename(path), ...options });
}

/** As `readParts`. The images keep `bytes`, which must not change. */
export function decodeParts(bytes: Uint8Array, options: DecodeOptions = {}): Promise<Part[]> {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return partsOf(buffer, options.name ?? "the file", new Budget(), options);
}

/** A regular file of at most `maxBytes`. Throws a `MediaError`, which calls it `name`. */
export function readBytes(path: string, maxBytes: number = LIMITS.fileBytes, name: string = path): Buffer {
  const refuse = (found: string, cause?: unknown): MediaError =>
    new MediaError(`Expected a file at ${name}, found ${found}. Check the path.`, { cause });
  let file: number;
  try {
    // Opening a pipe would wait for its writer.
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw refuse(code === "ENOENT" ? "no such file" : `nothing that can be read (${code})`, cause);
  }
  try {
    const stats = fstatSync(file);
    if (!stats.isFile()) throw refuse(stats.isDirectory() ? "a folder" : "a pipe or a device");
    checkSize(stats.size, maxBytes, name);
    return readFileSync(file);
  } finally {
    closeSync(file);
  }
}

function checkSize(bytes: number, maxBytes: number, name: string): void {
  if (bytes > maxBytes) throw refusal(`at most ${count(maxBytes)} bytes`, name, count(bytes), "Split or shrink it.");
}

/** `place` names the file in messages. */
export async function partsOf(bytes: Buffer, place: string, budget: Budget, options: DecodeOptions): Promise<Part[]> {
  const { name = "file", only, maxSide, pdfPages = "auto", signal } = options;
  if (!["auto", "images", "text"].includes(pdfPages)) {
    throw new RangeError(`Expected \`pdfPages\` to be "auto", "images" or "text", got ${pdfPages}.`);
  }
  checkSize(bytes.length, LIMITS.fileBytes, place);
  if (bytes.length === 0) throw refusal("some content", place, "an empty file", "Copy or save it again.");
  const imagePart = (image: Image): Part => ({ type: "image", image, ...(maxSide !== undefined && { maxSide }) });
  const textPart = (label: string, text: string): Part => ({ type: "text", text: `[${label}]\n${text}` });

  if (imageFormatOf(bytes)) return (await imagesOf(bytes, place, budget, signal)).map(imagePart);
  if (only) {
    const [found, remedy] = isPdf(bytes)
      ? ["a PDF", "Send it as a file."]
      : ["another format", "Convert it to one of them."];
    throw refusal(`a ${IMAGE_FORMATS} image`, place, found, remedy);
  }
  if (!isPdf(bytes)) return [textPart(name, `${textOf(bytes, place)}\n\n`)];
  const pages = await pagesOf(bytes, place, budget, options);
  return pages.flatMap((page, index): Part[] => {
    const label = `${name}, page ${index + 1} of ${pages.length}`;
    return typeof page === "string" ? [textPart(label, `${page}\n\n`)] : [textPart(label, ""), imagePart(page)];
  });
}

/** A replaced byte would change the prompt, so whatever cannot be read exactly is refused. */
function textOf(bytes: Buffer, place: string): string {
  const encoding = getBOMEncoding(bytes) ?? "utf-8";
  const refuse = (found: string, remedy: string): MediaError =>
    refusal(`text, a PDF or a ${IMAGE_FORMATS} image`, place, found, remedy);
  const convert = "Convert it to one of them. Text must be UTF-8, or UTF-16 with a byte order mark.";
  if (encoding === "utf-8" && bytes.includes(0)) throw refuse("another format", convert);
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw refuse(`bytes that are not ${encoding.toUpperCase()}`, "If it is text, save it as UTF-8.");
  }
  if (text.includes("\0")) throw refuse("another format", convert);
  return text.replace(/\r\n?/g, "\n").trimEnd();
}
