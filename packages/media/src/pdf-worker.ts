// Answers one request about a PDF, through PDFium's C interface. Nothing is freed: the worker ends with its answer.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { parentPort, workerData } from "node:worker_threads";
import { init } from "@embedpdf/pdfium";
import { LIMITS } from "./limits.ts";

type Drawing = Record<"page" | "width" | "height", number>;
export type PdfRequest = { readonly bytes: Uint8Array } & ({ readonly mostPages: number } | Drawing);
export type Failure = "damaged" | "encrypted" | "memory" | "time" | "text";

/** `pages` is empty if there are too many. */
export interface Listing {
  readonly pageCount: number;
  readonly pages: { text: string; isScan: boolean; points: number[] }[];
}

/** The part of Emscripten's module that the library's types leave out. */
interface Heap {
  readonly HEAPU8: Uint8Array;
  readonly wasmExports: {
    malloc(bytes: number): number;
    free(at: number): void;
    memory: { grow(pages: number): number };
  };
}

// From PDFium's public headers.
const [FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY] = [4, 5];
const [FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_FORM] = [3, 5];
const FPDF_BITMAP_BGR = 2;
const [FPDF_ANNOT, FPDF_REVERSE_BYTE_ORDER] = [0x01, 0x10];
const [FLAT_NORMALDISPLAY, FLATTEN_SUCCESS] = [0, 1];

/** Scanners stamp their name or a number on a page. With less text than this, a page that is mostly a picture is a scan. */
const STAMP_CHARACTERS = 100;
const WASM_PAGE_BYTES = 2 ** 16;

const wasmBinary = readFileSync(createRequire(import.meta.url).resolve("@embedpdf/pdfium/pdfium.wasm"));
const pdf = await init({ wasmBinary, printErr() {} } as object);
const heap = pdf.pdfium as unknown as Heap;
const { malloc, free, memory } = heap.wasmExports;

// PDFium leaves out what it has no memory for, and does not say so.
let isOutOfMemory = false;
const grow = memory.grow.bind(memory);
memory.grow = (pages) => {
  if (heap.HEAPU8.length + pages * WASM_PAGE_BYTES <= LIMITS.pdfMemoryBytes) return grow(pages);
  isOutOfMemory = true;
  throw new RangeError("The heap is at its limit.");
};

let result: Listing | Uint8Array | Failure = "damaged";
try {
  result = answer(workerData);
} finally {
  // PDFium ends with a trap where it cannot go on, so an exception too is the file's fault.
  parentPort?.postMessage(isOutOfMemory ? "memory" : result);
  process.exit();
}

function answer(request: PdfRequest): Listing | Uint8Array | Failure {
  pdf.PDFiumExt_Init();
  const at = malloc(request.bytes.length);
  heap.HEAPU8.set(request.bytes, at);
  const document = pdf.FPDF_LoadMemDocument(at, request.bytes.length, "");
  if (!document)
    return [FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY].includes(pdf.FPDF_GetLastError()) ? "encrypted" : "damaged";
  return "page" in request ? draw(document, request) : list(document, request.mostPages);
}

function list(document: number, mostPages: number): Listing | Failure {
  const listing: Listing = { pageCount: pdf.FPDF_GetPageCount(document), pages: [] };
  if (listing.pageCount < 1) return "damaged";
  let characters = 0;
  for (let index = 0; index < listing.pageCount && listing.pageCount <= mostPages; index++) {
    const page = openPage(document, index);
    const text = textOf(page);
    characters += text.length;
    if (characters > LIMITS.characters) return "text";
    const points = [pdf.FPDF_GetPageWidthF(page), pdf.FPDF_GetPageHeightF(page)];
    listing.pages.push({ text, points, isScan: isScan(page, text, points[0] * points[1]) });
    pdf.FPDF_ClosePage(page);
  }
  return listing;
}

/** With its filled form fields and stamps made part of it. */
function openPage(document: number, index: number): number {
  const page = pdf.FPDF_LoadPage(document, index);
  if (!page) throw new Error("The page is missing.");
  if (pdf.FPDFPage_Flatten(page, FLAT_NORMALDISPLAY) !== FLATTEN_SUCCESS) return page;
  pdf.FPDF_ClosePage(page);
  return pdf.FPDF_LoadPage(document, index);
}

function textOf(page: number): string {
  const textPage = pdf.FPDFText_LoadPage(page);
  const length = Math.max(0, pdf.FPDFText_CountChars(textPage));
  const at = malloc(2 * length + 2);
  const written = pdf.FPDFText_GetText(textPage, 0, length, at);
  const text = Buffer.from(heap.HEAPU8.subarray(at, at + 2 * Math.max(0, written - 1))).toString("utf16le");
  free(at);
  pdf.FPDFText_ClosePage(textPage);
  // U+FFFE stands for a hyphen at the end of a line.
  return text.replaceAll("\r\n", "\n").replaceAll("\ufffe", "-\n").trim();
}

function isScan(page: number, text: string, area: number): boolean {
  const objects = pdf.FPDFPage_CountObjects(page);
  // Fonts that do not say which letters they draw give control characters and private ones.
  const unreadable = text.match(/[\p{Cc}\p{Co}\ufffd](?<!\s)/gu)?.length ?? 0;
  if (text === "" || unreadable > text.length / 4) return objects > 0;
  if (text.length >= STAMP_CHARACTERS) return false;
  const at = malloc(16);
  let covered = 0;
  for (let index = 0; index < objects; index++) {
    const object = pdf.FPDFPage_GetObject(page, index);
    if (!hasImage(object) || !pdf.FPDFPageObj_GetBounds(object, at, at + 4, at + 8, at + 12)) continue;
    const [left, bottom, right, top] = new Float32Array(heap.HEAPU8.buffer, at, 4);
    covered += (right - left) * (top - bottom);
  }
  return covered > area / 2;
}

function hasImage(object: number): boolean {
  const type = pdf.FPDFPageObj_GetType(object);
  const length = type === FPDF_PAGEOBJ_FORM ? pdf.FPDFFormObj_CountObjects(object) : 0;
  return (
    type === FPDF_PAGEOBJ_IMAGE || Array.from({ length }, (_, i) => pdf.FPDFFormObj_GetObject(object, i)).some(hasImage)
  );
}

/** As RGB, on white. */
function draw(document: number, { page, width, height }: Drawing): Uint8Array {
  const bytes = 3 * width * height;
  const at = malloc(bytes);
  heap.HEAPU8.fill(255, at, at + bytes);
  const bitmap = pdf.FPDFBitmap_CreateEx(width, height, FPDF_BITMAP_BGR, at, 3 * width);
  pdf.FPDF_RenderPageBitmap(
    bitmap,
    openPage(document, page),
    0,
    0,
    width,
    height,
    0,
    FPDF_ANNOT | FPDF_REVERSE_BYTE_ORDER,
  );
  return heap.HEAPU8.slice(at, at + bytes);
}
