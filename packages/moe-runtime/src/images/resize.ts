// Pillow's `resize`, byte for byte: K3 was trained on its output, and other libraries' bicubic filters differ by up to 10.
import { setImmediate } from "node:timers/promises";
import type { Pixels } from "@k3-engine/tokenizer";

/** Pillow's weights are whole numbers, with this many bits after the point. */
const PRECISION_BITS = 22;
const HALF = 1 << (PRECISION_BITS - 1);
/** A large image takes a second, so the event loop gets a turn between these. */
const ROWS_AT_ONCE = 64;

export function channelsOf({ width, height, data }: Pixels): number {
  return data.length / (width * height);
}

export function hasAlpha(pixels: Pixels): boolean {
  return channelsOf(pixels) % 2 === 0;
}

export function resizeNearest(image: Pixels, width: number, height: number): Pixels {
  const channels = channelsOf(image);
  const data = new Uint8Array(width * height * channels);
  const columns = nearestSamples(image.width, width);
  let at = 0;
  for (const y of nearestSamples(image.height, height)) {
    for (const x of columns) {
      for (let c = 0; c < channels; c++) data[at++] = image.data[(y * image.width + x) * channels + c];
    }
  }
  return { width, height, data };
}

function nearestSamples(from: number, to: number): number[] {
  const [samples, step]: [number[], number] = [[], from / to];
  // Multiplying instead would round otherwise.
  for (let x = step / 2; samples.length < to; x += step) samples.push(Math.floor(x));
  return samples;
}

/** To a size that is no larger: along x, rounded to bytes, and then along y. */
export async function resizeBicubic(image: Pixels, width: number, height: number): Promise<Pixels> {
  const channels = channelsOf(image);
  const [inBytes, rowBytes] = [image.width * channels, width * channels];
  const narrow = new Uint8ClampedArray(image.height * rowBytes);
  const across = tapsOf(image.width, width);
  for (let y = 0; y < image.height; y++) {
    const stored = image.data.subarray(y * inBytes, (y + 1) * inBytes);
    const row = hasAlpha(image) ? premultiplied(stored, channels) : stored;
    for (let x = 0, at = y * rowBytes; x < width; x++) {
      const { first, weights } = across[x];
      for (let c = 0; c < channels; c++) {
        let sum = HALF;
        for (let j = 0; j < weights.length; j++) sum += weights[j] * row[(first + j) * channels + c];
        narrow[at++] = sum >> PRECISION_BITS;
      }
    }
    if (y % ROWS_AT_ONCE === 0) await setImmediate();
  }

  const data = new Uint8ClampedArray(height * rowBytes);
  for (const [y, { first, weights }] of tapsOf(image.height, height).entries()) {
    for (let i = 0; i < rowBytes; i++) {
      let sum = HALF;
      for (let j = 0; j < weights.length; j++) sum += weights[j] * narrow[(first + j) * rowBytes + i];
      data[y * rowBytes + i] = sum >> PRECISION_BITS;
    }
    if (y % ROWS_AT_ONCE === 0) await setImmediate();
  }
  if (hasAlpha(image)) divideByAlpha(data, channels);
  return { width, height, data: new Uint8Array(data.buffer) };
}

/** For each output sample, the run of input samples that it sums. */
function tapsOf(from: number, to: number): { first: number; weights: Int32Array }[] {
  const scale = from / to;
  return Array.from({ length: to }, (_, i) => {
    const centre = (i + 0.5) * scale;
    const first = Math.max(0, Math.trunc(centre - 2 * scale + 0.5));
    const length = Math.min(from, Math.trunc(centre + 2 * scale + 0.5)) - first;
    const raw = Float64Array.from({ length }, (_, j) => cubic(Math.abs((first + j - centre + 0.5) * (1 / scale))));
    const total = raw.reduce((sum, weight) => sum + weight);
    // Storing truncates, so this rounds half away from zero.
    return { first, weights: Int32Array.from(raw, (k) => (k / total) * 2 ** PRECISION_BITS + Math.sign(k) / 2) };
  });
}

function cubic(t: number): number {
  if (t < 1) return (1.5 * t - 2.5) * t * t + 1;
  return t < 2 ? (((t - 5) * t + 8) * t - 4) * -0.5 : 0;
}

function premultiplied(row: Uint8Array | Uint8ClampedArray, channels: number): Uint8Array {
  const result = new Uint8Array(row);
  for (let alpha = channels - 1; alpha < row.length; alpha += channels) {
    for (let i = alpha - channels + 1; i < alpha; i++) result[i] = Math.round((row[i] * row[alpha]) / 255);
  }
  return result;
}

function divideByAlpha(data: Uint8ClampedArray, channels: number): void {
  for (let alpha = channels - 1; alpha < data.length; alpha += channels) {
    if (data[alpha] === 0) continue;
    for (let i = alpha - channels + 1; i < alpha; i++) data[i] = Math.floor((255 * data[i]) / data[alpha]);
  }
}
