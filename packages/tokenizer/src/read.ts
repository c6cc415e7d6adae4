// Reads a tokenizer's files, and says what to do about one that is missing or damaged.
import { readFile, stat } from "node:fs/promises";
import { z } from "zod";

export const FETCH_AGAIN = "Download the file again.";

/** K3's vocabulary takes 3 MB, and a tokenizer.json some tens. */
export const MAX_FILE_BYTES = 128 * 2 ** 20;

export async function readText(path: string): Promise<string> {
  const refuse = (cause: NodeJS.ErrnoException): never => {
    const problem =
      cause.code === "ENOENT" || cause.code === "ENOTDIR"
        ? "found no such file. Give the model's folder, which holds tokenizer_config.json and either " +
          "tiktoken.model or tokenizer.json"
        : `but cannot read it (${cause.code}). Check that it is a file and that you may read it`;
    throw new Error(`Expected a tokenizer file at ${path}, ${problem}.`, { cause });
  };
  const stats = await stat(path).catch(refuse);
  // A pipe or a device has no size, and may never end.
  if (!stats.isFile())
    throw new Error(`Expected a tokenizer file at ${path}, found a folder or a device. Check the path.`);
  if (stats.size > MAX_FILE_BYTES) {
    throw new Error(`Expected at most ${MAX_FILE_BYTES} bytes in ${path}, found ${stats.size}. ${FETCH_AGAIN}`);
  }
  const text = new TextDecoder().decode(await readFile(path).catch(refuse));
  if (text === "") throw new Error(`Expected a tokenizer file at ${path}, found an empty file. ${FETCH_AGAIN}`);
  if (text.startsWith("version https://git-lfs")) {
    throw new Error(`Expected a tokenizer file at ${path}, found a Git LFS pointer. Run "git lfs pull" in its folder.`);
  }
  return text;
}

export async function readJson<T>(path: string, schema: z.ZodType<T>): Promise<T> {
  const text = await readText(path);
  try {
    return schema.parse(parseJson(text));
  } catch (cause) {
    const issue = cause instanceof z.ZodError ? cause.issues[0] : undefined;
    const found = issue
      ? `a wrong ${z.core.toDotPath(issue.path) || "value"} (${issue.message})`
      : "JSON that is cut short or damaged";
    throw new Error(`Expected a tokenizer file at ${path}, found ${found}. ${FETCH_AGAIN}`, { cause });
  }
}

/** Python writes NaN and Infinity, as for `model_max_length`. No key that is read here can hold them. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return JSON.parse(text.replace(/("[^"\\]*(?:\\.[^"\\]*)*"?)|NaN|-?Infinity/g, (_, quoted) => quoted ?? "null"));
  }
}
