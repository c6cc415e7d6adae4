// A job may name files in its job file's folder. Their content takes the names' place as the line is read, so it is a
// part of the job's id, and a worker needs nothing but the job.
import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import { quote } from "@k3-engine/expert-store/internal";
import { LIMITS, MediaError, readBytes } from "@k3-engine/media";
import { isRecord } from "../answers/json.ts";

type Fields = Record<string, unknown>;

/** The fields under which the three APIs keep messages and their parts. */
const HOLDERS = ["messages", "input", "content", "output", "source"];
const MAX_NAME_LENGTH = 1024;

/** Base64 has no dot. Other URLs than `file:` are left for the decoder to refuse. */
function isName(value: unknown): value is string {
  return typeof value === "string" && value.length <= MAX_NAME_LENGTH && /^(?!(?!file:)[a-z]{2,}:).*\./is.test(value);
}

/** Changes `body`, and returns how many bytes it has read. Throws a `MediaError`. */
export function readNamedFiles(body: Fields, jobFile: string): number {
  let total = 0;

  function read(given: string): string {
    const name = given.replace(/^file:(\/\/)?/i, "");
    const folder = join(realpathSync.native(dirname(jobFile)), sep);
    let path = resolve(folder, name);
    try {
      path = realpathSync.native(path);
    } catch {
      // Reading it gives the reason.
    }
    if (!path.startsWith(folder)) {
      throw new MediaError(`Expected a file in the job file's folder, found ${quote(name)} outside. Copy it there.`);
    }
    const bytes = readBytes(path, LIMITS.fileBytes - total, quote(name));
    if (bytes.length === 0) throw new MediaError(`Expected content in ${quote(name)}, found none. Save it again.`);
    total += bytes.length;
    return bytes.toString("base64");
  }

  function readImage(holder: Fields, key: string): void {
    if (isName(holder[key])) holder[key] = read(holder[key]);
  }

  function readFile(file: Fields): void {
    if (file.file_data != null || typeof file.filename !== "string") return;
    Object.assign(file, { file_data: read(file.filename), filename: basename(file.filename) });
  }

  function visit(value: unknown): void {
    if (Array.isArray(value)) for (const each of value) visit(each);
    if (!isRecord(value)) return;
    const { type, image_url, file, source } = value;
    if (type === "image_url" && isRecord(image_url)) readImage(image_url, "url");
    else if (type === "image_url" || type === "input_image") readImage(value, "image_url");
    else if (type === "file" && isRecord(file)) readFile(file);
    else if (type === "input_file") readFile(value);
    else if (isRecord(source) && source.type === "url" && isName(source.url)) {
      value.source = { type: "base64", media_type: "application/octet-stream", data: read(source.url) };
    } else for (const key of HOLDERS) visit(value[key]);
  }

  visit(body);
  return total;
}
