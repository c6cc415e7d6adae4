// Image files, through sharp. Nothing is resized here, since every model does that in its own way.
import { createHash } from "node:crypto";
import type { Metadata, Sharp } from "sharp";
import { type Budget, count, inTurn, LIMITS, refusal } from "./limits.ts";
import type { Image, Pixels } from "./parts.ts";

/** By their first bytes. sharp knows more formats, SVG among them, and is never shown one. */
const SIGNATURES = {
  PNG: /^89504e470d0a1a0a/,
  JPEG: /^ffd8ff/,
  GIF: /^474946383[79]61/,
  WebP: /^52494646.{8}57454250/,
  TIFF: /^(49492[ab]00|4d4d002[ab])/,
};
export const IMAGE_FORMATS = "PNG, JPEG, WebP, GIF or TIFF";
const PNG_COLOUR_TYPE_AT = 25;
const PNG_RGB = 2;

export function imageFormatOf(bytes: Buffer): string | undefined {
  const start = bytes.toString("hex", 0, 12);
  return Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
}

/** One image, or one for each page of a TIFF. Each is decoded here once, so that damage shows before any work. */
export async function imagesOf(bytes: Buffer, name: string, budget: Budget, signal?: AbortSignal): Promise<Image[]> {
  const { default: sharp } = await import("sharp");
  const format = imageFormatOf(bytes);
  // Phones write JPEGs that draw harmless warnings.
  const open = (page: number): Sharp =>
    sharp(bytes, { page, failOn: "error", ignoreIcc: true, limitInputPixels: false });
  const refuse = (cause: Error): never => {
    const found = `one that is cut short or damaged (${cause.message.trim().split("\n")[0]})`;
    throw refusal(`a whole ${format} image`, name, found, "Copy or save it again.", cause);
  };

  const { pages = 1 } = await open(0).metadata().catch(refuse);
  if (pages > 1 && format !== "TIFF") {
    throw refusal("a still image", name, `an animation of ${count(pages)} frames`, "Save the frames that matter.");
  }
  budget.take(name, pages);
  const headers: Metadata[] = [];
  for (let page = 0; page < pages; page++) {
    const header = await open(page).metadata().catch(refuse);
    const { width, height } = header;
    if (width * height > LIMITS.pixels) {
      throw refusal(`at most ${count(LIMITS.pixels)} pixels`, name, `${width} x ${height}`, "Shrink the image.");
    }
    budget.take(name, 0, width * height);
    headers.push(header);
  }

  const images: Image[] = [];
  for (const [page, header] of headers.entries()) {
    const hasColourKey = format === "PNG" && bytes[PNG_COLOUR_TYPE_AT] === PNG_RGB;
    const pixels: Image["pixels"] = ({ signal } = {}) =>
      inTurn(() => decode(hasColourKey ? open(page).removeAlpha() : open(page), header).catch(refuse), signal);
    const { width, height, data, isIndexed } = await pixels({ signal });
    const sha256 = createHash("sha256").update(`${width} ${height} ${isIndexed} `).update(data).digest("hex");
    images.push({ width, height, sha256, pixels });
  }
  return images;
}

async function decode(image: Sharp, { channels, depth, isPalette, bitsPerSample }: Metadata): Promise<Pixels> {
  const isDeep = depth === "ushort";
  const [grey, colour] = isDeep ? ["grey16", "rgb16"] : ["b-w", "srgb"];
  const upright = image.autoOrient().toColourspace(channels === 1 ? grey : colour);
  const { data, info } = await upright.raw({ depth: isDeep ? depth : "uchar" }).toBuffer({ resolveWithObject: true });
  const bytes = isDeep ? highBytes(data) : data;
  return { width: info.width, height: info.height, data: bytes, isIndexed: isPalette || bitsPerSample === 1 };
}

/** As Pillow reads 16-bit colour, where sharp would round. */
function highBytes(words: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(words.length / 2);
  for (let i = 0; i < bytes.length; i++) bytes[i] = words[2 * i + 1];
  return bytes;
}
