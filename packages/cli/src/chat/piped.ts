// Messages from a pipe or a file.
import { addAbortSignal } from "node:stream";

/** Each line that is not blank, as soon as it is there: the writer may wait for a reply before it sends the next. */
export async function* pipedMessages(signal: AbortSignal): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const hasText = (line: string): boolean => line.trim() !== "";
  let rest = "";
  try {
    for await (const bytes of addAbortSignal(signal, process.stdin)) {
      const lines = (rest + decoder.decode(bytes, { stream: true })).split(/[\r\n]/);
      rest = lines.pop() as string;
      yield* lines.filter(hasText);
    }
    yield* [rest + decoder.decode()].filter(hasText);
  } catch (cause) {
    signal.throwIfAborted();
    if ((cause as NodeJS.ErrnoException).code !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw cause;
    throw new Error("Expected UTF-8 text in standard input, found other bytes. Save it as UTF-8.", { cause });
  }
}
