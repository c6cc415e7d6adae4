import { addon } from "./addon.ts";

/** The CRC-32C (Castagnoli) of `bytes`, unsigned. */
export function crc32c(bytes: Uint8Array): number {
  return addon().crc32c(bytes);
}

/** The CRC-32C of A followed by B. */
export function crc32cCombine(crcA: number, crcB: number, byteLengthB: number): number {
  return addon().crc32cCombine(crcA >>> 0, crcB >>> 0, byteLengthB);
}
