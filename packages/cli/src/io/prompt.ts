// The prompt of `k3 run`, from all the places where it can be given.
import { fstatSync, statSync } from "node:fs";
import { UsageError } from "./process.ts";
import { note } from "./status.ts";
import { MAX_PROMPT_LENGTH, readText, SILENCE_MS, textPieces } from "./text-input.ts";

/** Piped text comes first, and a blank line parts it from the argument or the file. */
export async function readPrompt(argument?: string, file?: string, mayBeEmpty = false): Promise<string> {
  const own = file === undefined ? argument : await readText(file, MAX_PROMPT_LENGTH);
  const isPiped = !process.stdin.isTTY && !(file !== undefined && isStandardInput(file));
  const piped = isPiped ? await readText(undefined, MAX_PROMPT_LENGTH) : "";
  if (piped && own) return `${piped}${piped.endsWith("\n") ? "" : "\n"}\n${own}`;
  const text = piped || own;
  if (text || mayBeEmpty) return text ?? "";
  if (isPiped || own === "") throw new Error("The prompt is empty. Give some text.");
  throw new UsageError("Give a prompt: as an argument, on standard input, by --prompt-file or by --prompt-ids.");
}

/** As /dev/stdin is. */
function isStandardInput(path: string): boolean {
  const [file, input] = [statSync(path, { bigint: true }), fstatSync(0, { bigint: true })];
  return file.dev === input.dev && file.ino === input.ino;
}

/** Text cannot join token ids, so a pipe that stays silent is not worth waiting for. */
export async function expectNoPipedText(): Promise<void> {
  if (process.stdin.isTTY) return;
  const signal = AbortSignal.timeout(SILENCE_MS);
  try {
    for await (const _ of textPieces(undefined, MAX_PROMPT_LENGTH, signal)) {
      throw new UsageError("--prompt-ids cannot be joined with the text on standard input. Give only one of them.");
    }
  } catch (error) {
    if (error !== signal.reason) throw error;
    note("Standard input is not read with --prompt-ids.");
  }
}
