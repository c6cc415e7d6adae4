import { createInterface } from "node:readline/promises";
import { Interrupted } from "./process.ts";

export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** Asks on the terminal. Enter alone gives `usual`, and the end of the input is a no. */
export async function confirm(question: string, usual: boolean, signal?: AbortSignal): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve, reject) => {
    terminal.once("SIGINT", () => reject(new Interrupted("SIGINT"))).once("close", () => resolve("no"));
    terminal.question(`${question} ${usual ? "[Y/n]" : "[y/N]"} `, { signal }).then(resolve, () => resolve("no"));
  }).finally(() => terminal.close());
  signal?.throwIfAborted();
  return answer.trim() === "" ? usual : /^y(es)?$/i.test(answer.trim());
}
