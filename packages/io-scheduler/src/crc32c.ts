// CRC-32C (Castagnoli). Polynomials are reflected: the top bit is x^0.
import { addon } from "./addon.ts";

const POLYNOMIAL = 0x82f63b78 | 0;
const ONE = 1 << 31;

/** The CRC-32C of `bytes`, unsigned. */
export function crc32c(bytes: Uint8Array): number {
  return addon().crc32c(bytes);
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
