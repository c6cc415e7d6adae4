// From an image's pixels to the patches that K3's tower reads, as Moonshot's processor does it.
import type { ImagePart, Pixels } from "@k3-engine/tokenizer";
import { z } from "zod";
import { channelsOf, hasAlpha, resizeBicubic, resizeNearest } from "./resize.ts";

const byte = z.int().min(0).max(255);

/** `media_proc_cfg` in preprocessor_config.json. */
export const pixelConfig = z.object({
  patch_size: z.int().min(1).max(64),
  in_patch_limit: z
    .int()
    .min(1)
    .max(2 ** 20),
  patch_limit_on_one_side: z.int().min(1).max(2048),
  merge_kernel_size: z.literal(2),
  fixed_output_tokens: z.null().optional(),
  image_mean: z.array(z.number()).length(3),
  image_std: z.array(z.number().positive()).length(3),
  transparent_bg_fill_stage: z.literal("after_resize"),
  transparent_bg_config: z.object({
    pattern: z.literal("chessboard"),
    chessboard_square_size: z.int().positive(),
    chessboard_square_on_top_left: z.literal(true),
    chessboard_white_value: byte,
    chessboard_gray_value: byte,
  }),
});

export type PixelConfig = z.infer<typeof pixelConfig>;

/** How the tower sees an image. */
export interface Grid {
  /** After resizing, before padding. */
  readonly width: number;
  readonly height: number;
  /** Whether the caller's cap made it smaller than the model's limits would. */
  readonly isCapped: boolean;
  /** Of patches. Both are even. */
  readonly rows: number;
  readonly columns: number;
  /** One for each 2 x 2 patches. */
  readonly tokens: number;
}

export function gridOf(size: Pick<Pixels, "width" | "height">, config: PixelConfig, maxSide = Infinity): Grid {
  const { patch_size: patch, in_patch_limit, patch_limit_on_one_side } = config;
  const [sides, longest] = [[size.width, size.height], Math.max(size.width, size.height)];
  const [across, down] = sides.map((side) => Math.max(1, Math.floor(side / patch)));
  const sideLimit = patch_limit_on_one_side * patch;
  const scale = Math.min(1, Math.sqrt(in_patch_limit / (across * down)), sideLimit / longest);
  const isCapped = maxSide < Math.floor(longest * scale);
  const [width, height] = sides.map((side) =>
    Math.min(sideLimit, Math.max(1, Math.floor(isCapped ? (side * maxSide) / longest : side * scale))),
  );
  const [columns, rows] = [width, height].map((side) => 2 * Math.ceil(side / (2 * patch)));
  return { width, height, isCapped, rows, columns, tokens: (rows * columns) / 4 };
}

/** Resizes, lays the image on a chessboard if it has alpha, and pads it with black to whole tokens. The result is RGB. */
export async function fitToGrid(given: Pixels, grid: Grid, config: PixelConfig): Promise<Pixels> {
  const image = await resized(given, grid);
  const {
    chessboard_square_size: square,
    chessboard_white_value,
    chessboard_gray_value,
  } = config.transparent_bg_config;
  const [width, height] = [grid.columns * config.patch_size, grid.rows * config.patch_size];
  const data = new Uint8Array(width * height * 3);
  const [channels, isTransparent] = [channelsOf(image), hasAlpha(image)];
  const colourStep = channels < 3 ? 0 : 1;
  const { fround } = Math;
  for (let y = 0, from = 0; y < image.height; y++) {
    for (let x = 0, to = y * width * 3; x < image.width; x++, from += channels) {
      const alpha = isTransparent ? fround(image.data[from + channels - 1] / 255) : 1;
      const isGrey = alpha < 1 && (Math.floor(x / square) + Math.floor(y / square)) % 2 === 1;
      const behind = fround(fround(1 - alpha) * (isGrey ? chessboard_gray_value : chessboard_white_value));
      for (let c = 0; c < 3; c++) data[to++] = fround(fround(alpha * image.data[from + c * colourStep]) + behind);
    }
  }
  return { width, height, data };
}

function resized(image: Pixels, { width, height, isCapped }: Grid): Pixels | Promise<Pixels> {
  if (width === image.width && height === image.height) return image;
  // Moonshot's processor has no cap, so nothing binds one to a method that would drop a 1-bit scan's thin strokes.
  return image.isIndexed && !isCapped ? resizeNearest(image, width, height) : resizeBicubic(image, width, height);
}

/** Patches are numbered token by token, so that merging four is only a change of shape. Attention ignores their order. */
export function placeOf(patch: number, { columns }: Grid): [row: number, column: number] {
  const token = patch >> 2;
  return [2 * Math.floor(token / (columns / 2)) + ((patch >> 1) & 1), 2 * (token % (columns / 2)) + (patch & 1)];
}

/** One patch of a fitted image, normalised, as [channel][y][x]. */
export function readPatch(
  image: Pixels,
  [row, column]: readonly number[],
  config: PixelConfig,
  into: Float32Array,
): void {
  const { patch_size: size, image_mean: mean, image_std: deviation } = config;
  for (let c = 0, at = 0; c < 3; c++) {
    for (let y = row * size; y < (row + 1) * size; y++) {
      for (let x = column * size; x < (column + 1) * size; x++) {
        into[at++] = (image.data[(y * image.width + x) * 3 + c] / 255 - mean[c]) / deviation[c];
      }
    }
  }
}

export interface PlacedImage {
  readonly part: ImagePart;
  readonly grid: Grid;
  /** The position of its first row in the prompt. */
  readonly start: number;
}
