/** A file that cannot be read exactly, or is past a limit. The message names the file, the cause and the remedy. */
export class MediaError extends Error {
  override readonly name = "MediaError";
}

export const LIMITS = {
  fileBytes: 128 * 2 ** 20,
  /** Of one image. A4 at 600 dpi has 35 million. */
  pixels: 80_000_000,
  /** Images and pages, and the pixels of the images, in a file or in all files of a chat. */
  pages: 1000,
  allPixels: 2_000_000_000,
  /** Of a PDF's text. */
  characters: 2 ** 24,
  /** For reading a PDF's text, or for drawing one page. */
  pdfSeconds: 60,
  pdfMemoryBytes: 512 * 2 ** 20,
} as const;

export function refusal(expected: string, name: string, found: string, remedy: string, cause?: unknown): MediaError {
  return new MediaError(`Expected ${expected} in ${name}, found ${found}. ${remedy}`, { cause });
}

export const count = (value: number): string => value.toLocaleString("en");

/** What is left of the limits that files share. It is drawn on before the work, by what a file's header says. */
export class Budget {
  #pages = 0;
  #pixels = 0;

  get pagesLeft(): number {
    return LIMITS.pages - this.#pages;
  }

  take(name: string, pages: number, pixels = 0): void {
    this.#pages += pages;
    this.#pixels += pixels;
    const refuse = (what: string, found: number): MediaError =>
      new MediaError(`Expected at most ${what} in all, found ${count(found)} with ${name}. Send fewer at once.`);
    if (this.#pages > LIMITS.pages) throw refuse(`${count(LIMITS.pages)} pages and images`, this.#pages);
    if (this.#pixels > LIMITS.allPixels) throw refuse(`${count(LIMITS.allPixels)} pixels`, this.#pixels);
  }
}

let lastTurn: Promise<unknown> = Promise.resolve();

/** One image or PDF is decoded at a time, so that many requests take no more memory than one. */
export function inTurn<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const result = lastTurn.then(() => {
    signal?.throwIfAborted();
    return work();
  });
  // Not the result, whose pixels would stay in memory.
  lastTurn = result.then(
    () => {},
    () => {},
  );
  return result;
}
