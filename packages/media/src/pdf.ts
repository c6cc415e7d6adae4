// PDFs. PDFium runs in a worker, so that no file can hold up the event loop, and its memory ends with the worker.
import { createHash, type Hash } from "node:crypto";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { type Budget, count, inTurn, LIMITS, type MediaError, refusal } from "./limits.ts";
import type { Image, PdfPages } from "./parts.ts";
import type { Failure, Listing, PdfRequest } from "./pdf-worker.ts";

/** Small print is legible at this resolution. A larger page than A3 gets less. */
const DOTS_PER_POINT = 150 / 72;
const MAX_PAGE_SIDE = 2480;

const FAILURES: Record<Failure, [expected: string, found: string, remedy: string]> = {
  damaged: ["a whole PDF", "one that is cut short or damaged", "Copy or export it again."],
  encrypted: ["a PDF that opens without a password", "an encrypted one", "Save a copy without the password."],
  memory: [
    `pages that take at most ${LIMITS.pdfMemoryBytes >> 20} MiB`,
    "a larger one",
    "Export it at a lower resolution.",
  ],
  time: [`a PDF that can be read in ${LIMITS.pdfSeconds} s`, "a more complex one", "Split it, or export it as images."],
  text: [`at most ${count(LIMITS.characters)} characters`, "more", "Split it."],
};

function failure(kind: Failure, name: string, cause?: unknown): MediaError {
  const [expected, found, remedy] = FAILURES[kind];
  return refusal(expected, name, found, remedy, cause);
}

export function isPdf(bytes: Buffer): boolean {
  return /^(\xef\xbb\xbf)?\s*%PDF-/.test(bytes.toString("latin1", 0, 1024));
}

/** Each page's text, or its image. */
export async function pagesOf(
  bytes: Buffer,
  name: string,
  budget: Budget,
  { pdfPages = "auto", signal }: { readonly pdfPages?: PdfPages; readonly signal?: AbortSignal },
): Promise<(string | Image)[]> {
  // PDFium would repair a file that was cut, and show the pages that are gone as blank.
  const end = bytes.lastIndexOf("%%EOF");
  if (end < 0 || bytes.includes(" obj", end)) throw failure("damaged", name);
  const { pageCount, pages } = await ask<Listing>({ bytes, mostPages: budget.pagesLeft }, name, signal);
  budget.take(name, pageCount);
  if (pdfPages === "text" && pages.every(({ text }) => text === "")) {
    throw refusal("text", name, "none", "If it is a scan, send its pages as images.");
  }

  let file: Hash | undefined;
  return pages.map(({ text, isScan, points }, page) => {
    if (pdfPages === "text" || (pdfPages === "auto" && !isScan)) return text;
    file ??= createHash("sha256").update(bytes);
    const scale = Math.min(DOTS_PER_POINT, MAX_PAGE_SIDE / Math.max(...points));
    const [width, height] = points.map((side) => Math.max(1, Math.round(side * scale)));
    return {
      width,
      height,
      sha256: file.copy().update(`page ${page} ${width} ${height}`).digest("hex"),
      async pixels({ signal } = {}) {
        return { width, height, data: await ask<Uint8Array>({ bytes, page, width, height }, name, signal) };
      },
    };
  });
}

function ask<T extends object>(request: PdfRequest, name: string, signal?: AbortSignal): Promise<T> {
  return inTurn(async () => {
    const worker = new Worker(new URL("../dist/pdf-worker.js", import.meta.url), { workerData: request, execArgv: [] });
    const timer = setTimeout(() => worker.emit("message", "time"), LIMITS.pdfSeconds * 1000);
    try {
      const [answer]: (T | Failure)[] = await once(worker, "message", { signal });
      if (typeof answer === "string") throw failure(answer, name);
      return answer;
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    } finally {
      clearTimeout(timer);
      await worker.terminate();
    }
  }, signal);
}
