// k3 tokenize: text or chat requests on stdin, one JSON array of ids a line on stdout.
import { metadataFolder } from "@k3-engine/expert-store/internal";
import { type ChatRequest, loadTokenizer, type Tokenizer } from "@k3-engine/tokenizer";
import { print } from "../io/status.ts";
import { inputLines, MAX_TEXT_LENGTH, readText } from "../io/text-input.ts";
import { resolveModel } from "../model-name.ts";

export async function tokenize(model: string, options: { jsonl?: boolean }): Promise<void> {
  using tokenizer = await loadTokenizer(await metadataFolder(await resolveModel(model, { skipWeights: true })));
  if (!options.jsonl) return print(JSON.stringify(tokenizer.encode(await readText(undefined, MAX_TEXT_LENGTH))));
  // Every line is encoded before any is printed, so that a bad one leaves no partial output.
  let output = "";
  for await (const { text, line } of inputLines(MAX_TEXT_LENGTH)) {
    try {
      output += `${JSON.stringify(encodeLine(tokenizer, parseLine(text)))}\n`;
    } catch (cause) {
      throw new Error(`Line ${line}: ${(cause as Error).message}`, { cause });
    }
  }
  process.stdout.write(output);
}

function parseLine(line: string): unknown {
  try {
    // This also trims the byte order marks that joining files with cat leaves behind.
    return JSON.parse(line.trim());
  } catch (cause) {
    throw new Error(`Expected JSON, found an error (${(cause as Error).message}). Put one whole object on each line.`);
  }
}

function encodeLine(tokenizer: Tokenizer, line: unknown): number[] {
  const { text, messages } = (line ?? {}) as { text?: unknown; messages?: unknown };
  if ((text === undefined) === (messages === undefined)) {
    const found = text === undefined ? "neither" : "both";
    throw new Error(`Expected an object with either "text" or "messages", found ${found}. Write {"text": "Hello"}.`);
  }
  if (text === undefined) return tokenizer.encodeChat(line as ChatRequest);
  if (typeof text === "string") return tokenizer.encode(text);
  throw new Error(`Expected "text" to be a string, found ${JSON.stringify(text).slice(0, 60)}. Put it in quotes.`);
}
