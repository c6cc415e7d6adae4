// CRC-32C (Castagnoli). Polynomials are reflected: the top bit is x^0.
import { addon, hasAddon } from "./addon.ts";

const POLYNOMIAL = 0x82f63b78 | 0;
const ONE = 1 << 31;

/** The CRC-32C of `bytes`, unsigned. Uses the processor's instruction if the addon loads. */
export function crc32c(bytes: Uint8Array): number {
  if (!(bytes instanceof Uint8Array)) throw new TypeError(`Expected a Uint8Array to checksum, got ${typeof bytes}.`);
  return hasAddon() ? addon().crc32c(bytes) : crc32cByTable(bytes);
}

/** Row k holds what a byte adds to the state when k more bytes follow it. */
const BYTE_TABLE = Int32Array.from({ length: 4 * 256 }, (_, index) => {
  let value = index & 0xff;
  for (let bit = 0; bit < 8 * (1 + (index >> 8)); bit++) value = timesX(value);
  return value;
});

export function crc32cByTable(bytes: Uint8Array): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let state = ~0;
  let i = 0;
  for (; i + 4 <= bytes.length; i += 4) {
    state ^= words.getInt32(i, true);
    state =
      BYTE_TABLE[768 + (state & 0xff)] ^
      BYTE_TABLE[512 + ((state >>> 8) & 0xff)] ^
      BYTE_TABLE[256 + ((state >>> 16) & 0xff)] ^
      BYTE_TABLE[state >>> 24];
  }
  for (; i < bytes.length; i++) state = (state >>> 8) ^ BYTE_TABLE[(state ^ bytes[i]) & 0xff];
  return ~state >>> 0;
}

/** Row k holds x^(8 n 256^k) for each n below 256. Seven rows cover every safe integer. */
const SHIFT_TABLE = new Int32Array(7 * 256);
for (let row = 0, step = ONE >>> 8; row < SHIFT_TABLE.length; row += 256) {
  let power = ONE;
  for (let n = 0; n < 256; n++, power = multiply(power, step)) SHIFT_TABLE[row + n] = power;
  step = power;
}

/** The CRC-32C of A followed by B. */
export function crc32cCombine(crcA: number, crcB: number, byteLengthB: number): number {
  let shifted = crcA | 0;
  for (let rest = byteLengthB, row = 0; rest > 0; rest = Math.floor(rest / 256), row += 256) {
    const digit = rest & 0xff;
    if (digit !== 0) shifted = multiply(shifted, SHIFT_TABLE[row + digit]);
  }
  return (shifted ^ crcB) >>> 0;
}

function timesX(value: number): number {
  return (value >>> 1) ^ (-(value & 1) & POLYNOMIAL);
}

function multiply(a: number, b: number): number {
  let product = 0;
  for (let bits = a, term = b; bits !== 0; bits <<= 1, term = timesX(term)) product ^= (bits >> 31) & term;
  return product;
}
