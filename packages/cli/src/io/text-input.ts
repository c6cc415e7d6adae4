// Text as users save it. Whatever cannot be read exactly is an error: a replaced byte would change the prompt.
import { isUtf8 } from "node:buffer";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";

/** Reads a file, or stdin without a path: UTF-8, or UTF-16 with a byte order mark. Only that mark is removed. */
export async function readText(path?: string): Promise<string> {
  const bytes = path === undefined ? await buffer(process.stdin) : await readBytes(path);
  const refuse = (found: string): Error =>
    new Error(`Expected UTF-8 text in ${path ?? "standard input"}, found ${found}. Save it as UTF-8.`);

  const mark = bytes.toString("hex", 0, 4);
  if (mark === "fffe0000" || mark === "0000feff") throw refuse("UTF-32");
  if (mark.startsWith("fffe") || mark.startsWith("feff")) {
    try {
      return new TextDecoder(mark.startsWith("fffe") ? "utf-16le" : "utf-16be", { fatal: true }).decode(bytes);
    } catch {
      throw refuse("UTF-16 that is cut short or damaged");
    }
  }
  if (looksLikeUtf16(bytes)) throw refuse("what looks like UTF-16 without a byte order mark");
  if (!isUtf8(bytes)) {
    const lines = bytes.toString("latin1").split("\n");
    throw refuse(`other bytes on line ${lines.findIndex((line) => !isUtf8(Buffer.from(line, "latin1"))) + 1}`);
  }
  return new TextDecoder().decode(bytes);
}

/** Converts each value of a JSON Lines text, skipping blank lines. Any error names its line. */
export function mapJsonLines<T>(text: string, convert: (value: unknown) => T): T[] {
  const results: T[] = [];
  for (const [at, spaced] of text.split(/\r\n?|\n/).entries()) {
    // This also trims the byte order marks that joining files with cat leaves behind.
    const line = spaced.trim();
    if (line === "") continue;
    try {
      results.push(convert(parseLine(line)));
    } catch (cause) {
      throw new Error(`Line ${at + 1}: ${(cause as Error).message}`, { cause });
    }
  }
  return results;
}

function parseLine(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch (cause) {
    throw new Error(`Expected JSON, found an error (${(cause as Error).message}). Put one whole object on each line.`);
  }
}

async function readBytes(path: string): Promise<Buffer> {
  return readFile(path).catch((cause: NodeJS.ErrnoException) => {
    const known: Record<string, string> = { ENOENT: "no such file", EISDIR: "a folder" };
    const found = known[cause.code ?? ""] ?? `nothing that can be read (${cause.code})`;
    throw new Error(`Expected a text file at ${path}, found ${found}. Check the path.`, { cause });
  });
}

/** Latin letters in UTF-16 are valid UTF-8 too, with a zero as every other byte. */
function looksLikeUtf16(bytes: Buffer): boolean {
  return /^(?:(?:[^\0]\0){4}|(?:\0[^\0]){4})/.test(bytes.toString("latin1", 0, 8));
}
