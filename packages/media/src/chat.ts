// Images and files as OpenAI's chat messages hold them. No URL is fetched here, and no path is opened.
import { type DecodeOptions, partsOf } from "./files.ts";
import { Budget, MediaError } from "./limits.ts";
import type { Part, PdfPages } from "./parts.ts";

export type ChatDecodeOptions = Pick<DecodeOptions, "maxSide" | "pdfPages" | "signal">;

type Fields = Record<string, unknown>;

/** The longer side of an image with `detail: "low"`. */
const LOW_DETAIL_SIDE = 512;
const MAX_NAME_LENGTH = 1024;
/** Every prefix is cached, so a hint at what to cache asks for nothing new. */
const HINTS = ["cache_control", "prompt_cache_breakpoint"];

/**
 * The request, with its `image_url` and `file` parts replaced by those that `model.chat` takes. All else stays as it
 * is, unchecked. Throws a `MediaError`.
 */
export async function decodeChat<T>(request: T, options: ChatDecodeOptions = {}): Promise<T> {
  const given = Object(request).messages;
  if (!Array.isArray(given)) return request;
  const budget = new Budget();
  const messages = [...given];
  for (const [at, message] of messages.entries()) {
    if (!Array.isArray(message?.content) || !message.content.some(isEncoded)) continue;
    const content: unknown[] = [];
    for (const [index, part] of message.content.entries()) {
      const path = `messages[${at}].content[${index}]`;
      content.push(...(isEncoded(part) ? await decodePart(part, path, budget, options) : [part]));
    }
    messages[at] = { ...message, content };
  }
  return { ...request, messages };
}

const isEncoded = (part: Fields | null): boolean => part?.type === "image_url" || part?.type === "file";

function decodePart(part: Fields, partPath: string, budget: Budget, options: ChatDecodeOptions): Promise<Part[]> {
  const type = part.type as string;
  const isImage = type === "image_url";
  const path = `${partPath}.${type}`;
  expectFields(part, partPath, ["type", type, ...HINTS]);
  const fields = (isImage && typeof part[type] === "string" ? { url: part[type] } : part[type]) as Fields;
  expectFields(fields, path, ["detail", "max_side", ...(isImage ? ["url"] : ["file_data", "filename", "pdf_pages"])]);

  const detail = choiceOf(fields.detail, `${path}.detail`, ["auto", "low", "high", "original"]);
  const pdfPages = choiceOf<PdfPages>(fields.pdf_pages, `${path}.pdf_pages`, ["auto", "images", "text"]);
  const name = fields.filename ?? undefined;
  if (name !== undefined && (typeof name !== "string" || name.length > MAX_NAME_LENGTH)) {
    throw wrong(`${path}.filename`, `a string of at most ${MAX_NAME_LENGTH} characters`, name);
  }
  const side = (fields.max_side ?? undefined) as number | undefined;
  if (side !== undefined && !(Number.isInteger(side) && side > 0)) throw wrong(`${path}.max_side`, "1 or more", side);
  const caps = [side, options.maxSide, detail === "low" ? LOW_DETAIL_SIDE : undefined].filter(
    (cap) => cap !== undefined,
  );
  const key = isImage ? "url" : "file_data";
  return partsOf(bytesOf(fields[key], `${path}.${key}`), name ? `${show(name)} (${partPath})` : partPath, budget, {
    name,
    only: isImage ? "image" : undefined,
    maxSide: caps.length > 0 ? Math.min(...caps) : undefined,
    pdfPages: pdfPages ?? options.pdfPages,
    signal: options.signal,
  });
}

/** The media type is passed over, since clients often give a wrong one. */
function bytesOf(value: unknown, path: string): Buffer {
  const base64 = typeof value === "string" ? value.replace(/^data:[^,]{0,200};base64,/i, "") : "";
  // Node skips whatever is not base64. Lines may be wrapped.
  if (/^[\w+/\s-]+$/.test(base64.replace(/={1,2}\s{0,2}$/, ""))) return Buffer.from(base64, "base64");
  throw wrong(
    path,
    "base64 or a data URL in base64",
    value,
    "No URL is fetched and no path is opened: send the file itself.",
  );
}

function expectFields(value: unknown, path: string, names: readonly string[]): void {
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw wrong(path, "an object", value);
  const [stray, found] = Object.entries(value).find(([name, field]) => field != null && !names.includes(name)) ?? [];
  if (stray === undefined) return;
  throw wrong(`${path}.${stray.slice(0, 60)}`, "left out", found, `It takes only ${names.join(", ")}.`);
}

function choiceOf<T extends string>(value: unknown, path: string, choices: readonly T[]): T | undefined {
  if (value == null || choices.includes(value as T)) return (value ?? undefined) as T | undefined;
  throw wrong(path, `one of ${choices.map(show).join(", ")}`, value);
}

function wrong(path: string, expected: string, found: unknown, remedy = ""): MediaError {
  return new MediaError(`Expected ${path} to be ${expected}, found ${show(found)}. ${remedy}`.trimEnd());
}

function show(value: unknown): string {
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "a list" : "an object";
  const shown = typeof value === "string" && value.length > 60 ? `${value.slice(0, 60)}...` : value;
  return JSON.stringify(shown) ?? "nothing";
}
