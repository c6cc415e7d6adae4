// k3 tokenize: text or chat requests on stdin, one JSON array of ids a line on stdout.
import { metadataFolder } from "@k3-engine/expert-store/internal";
import { type ChatRequest, loadTokenizer, type Tokenizer } from "@k3-engine/tokenizer";
import { mapJsonLines, readText } from "../io/text-input.ts";
import { resolveModel } from "../model-name.ts";

export async function tokenize(model: string, options: { jsonl?: boolean }): Promise<void> {
  using tokenizer = await loadTokenizer(await metadataFolder(await resolveModel(model, { skipWeights: true })));
  const input = await readText();
  // Every line is encoded before any is printed, so that a bad one leaves no partial output.
  const rows = options.jsonl ? mapJsonLines(input, (line) => encodeLine(tokenizer, line)) : [tokenizer.encode(input)];
  for (const ids of rows) process.stdout.write(`${JSON.stringify(ids)}\n`);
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
