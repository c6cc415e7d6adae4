// Reads a tokenizer's files, and says what to do about one that is missing or damaged.
import { readFile } from "node:fs/promises";
import { z } from "zod";

export const FETCH_AGAIN = "Download the file again.";

export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch((cause: NodeJS.ErrnoException) => {
    const problem =
      cause.code === "ENOENT" || cause.code === "ENOTDIR"
        ? "found no such file. Give the model's folder, which holds tokenizer_config.json and either " +
          "tiktoken.model or tokenizer.json"
        : `but cannot read it (${cause.code}). Check that it is a file and that you may read it`;
    throw new Error(`Expected a tokenizer file at ${path}, ${problem}.`, { cause });
  });
  const text = new TextDecoder().decode(bytes);
  if (text === "") throw new Error(`Expected a tokenizer file at ${path}, found an empty file. ${FETCH_AGAIN}`);
  if (text.startsWith("version https://git-lfs")) {
    throw new Error(`Expected a tokenizer file at ${path}, found a Git LFS pointer. Run "git lfs pull" in its folder.`);
  }
  return text;
}

export async function readJson<T>(path: string, schema: z.ZodType<T>): Promise<T> {
  const text = await readText(path);
  try {
    return schema.parse(JSON.parse(text));
  } catch (cause) {
    const issue = cause instanceof z.ZodError ? cause.issues[0] : undefined;
    const found = issue
      ? `a wrong ${z.core.toDotPath(issue.path) || "value"} (${issue.message})`
      : "JSON that is cut short or damaged";
    throw new Error(`Expected a tokenizer file at ${path}, found ${found}. ${FETCH_AGAIN}`, { cause });
  }
}
