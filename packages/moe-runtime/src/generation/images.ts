// A prompt's images, as rows that stand in for their tokens' embeddings.

import { digestOf } from "@k3-engine/expert-store/internal";
import type { Pixels } from "@k3-engine/tokenizer";
import { imageDigestOf, pixelsOf } from "../images/parts.ts";
import type { Grid, PlacedImage } from "../images/preprocess.ts";
import type { EmbeddedInput } from "../sharing/task.ts";

/** What images need of an engine. */
export interface ImageEmbedder {
  /** Names all but the image that its rows depend on. */
  towerIdentity(): Promise<string>;
  embedImage(
    pixels: Pixels,
    grid: Grid,
    options: { signal?: AbortSignal; onProgress?(share: number): void },
  ): Promise<Float32Array>;
}

/** Nothing is decoded or computed until a pass needs an image's rows, and they are held only until it is through. */
export async function embeddedInputs(
  engine: ImageEmbedder,
  images: readonly PlacedImage[],
  signal: AbortSignal,
  onImageProgress?: (share: number, index: number) => void,
): Promise<EmbeddedInput[]> {
  const tower = await engine.towerIdentity();
  return images.map(({ part, grid, start }, index) => {
    const onProgress = (share: number): void => onImageProgress?.(share, index);
    let rows: Promise<Float32Array> | undefined;
    return {
      start,
      length: grid.tokens,
      sha256: digestOf([tower, imageDigestOf(part), grid], 64),
      values: () =>
        (rows ??= pixelsOf(part, signal).then((pixels) => engine.embedImage(pixels, grid, { signal, onProgress }))),
      release(): void {
        rows = undefined;
      },
    };
  });
}
