/** Rows from the top, with 1 to 4 bytes a pixel: grey, grey and alpha, RGB or RGBA. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array;
  /** The file had a palette, or one bit a pixel. */
  readonly isIndexed?: boolean;
}

/** It holds its file and not its pixels, so that a long document takes little memory. */
export interface Image {
  /** Of the upright image. */
  readonly width: number;
  readonly height: number;
  /** Equal only for images whose pixels are. */
  readonly sha256: string;
  pixels(options?: { signal?: AbortSignal }): Promise<Pixels>;
}

/** A part of a chat message, as `model.chat` takes it. */
export type Part =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image"; readonly image: Image; readonly maxSide?: number };

/** What a PDF's pages become. With "auto", scanned pages become images and the others text. */
export type PdfPages = "auto" | "images" | "text";
