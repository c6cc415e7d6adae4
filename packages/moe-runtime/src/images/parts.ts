// The image parts of a chat, as callers give them.
import { createHash } from "node:crypto";
import { quote } from "@k3-engine/expert-store/internal";
import type { ImagePart, Pixels } from "@k3-engine/tokenizer";
import { RequestError } from "../errors.ts";
import { channelsOf } from "./resize.ts";

const MAX_PIXELS = 2 ** 28;

export function checkImagePart({ image, maxSide = 1 }: ImagePart): void {
  const isSize = (value: unknown): boolean => Number.isInteger(value) && (value as number) > 0;
  if (!isSize(image?.width) || !isSize(image.height) || image.width * image.height > MAX_PIXELS) {
    const found = `${quote(image?.width)} x ${quote(image?.height)}`;
    throw new RequestError(
      `Expected an image's width and height, of 1 to ${MAX_PIXELS} pixels together, got ${found}.`,
    );
  }
  if (!isSize(maxSide)) throw new RequestError(`Expected \`maxSide\` to be 1 or more pixels, got ${quote(maxSide)}.`);
  if (!("pixels" in image && typeof image.pixels === "function" && image.sha256)) checkPixels(image as Pixels, image);
}

function checkPixels(pixels: Pixels, { width, height }: ImagePart["image"]): void {
  const isBytes = pixels.data instanceof Uint8Array || pixels.data instanceof Uint8ClampedArray;
  if (isBytes && pixels.width === width && pixels.height === height && [1, 2, 3, 4].includes(channelsOf(pixels)))
    return;
  throw new RequestError(
    `Expected an image's \`data\` to have 1 to 4 bytes for each of its ${width} x ${height} pixels. ` +
      "Decode image files with @k3-engine/media.",
  );
}

export function imageDigestOf({ image }: ImagePart): string {
  if (!("data" in image)) return image.sha256;
  const { width, height, isIndexed = false, data } = image;
  return createHash("sha256").update(`${width} ${height} ${isIndexed} `).update(data).digest("hex");
}

export async function pixelsOf({ image }: ImagePart, signal?: AbortSignal): Promise<Pixels> {
  const pixels = "data" in image ? image : await image.pixels({ signal });
  checkPixels(pixels, image);
  return pixels;
}
