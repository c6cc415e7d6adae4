// BF16 in 12.25 bits a weight, without loss. Nearly all of a row lies within 16 octaves, so a weight keeps its sign and
// the 11 bits by which its other 15 exceed the row's base. The few outside, the outliers, are listed whole.
//
// A row's list is a word for every 128 columns: base | count << 16, then bits | column << 16 for each outlier in the
// order of the columns, then zeros. The count is UNPACKABLE if they do not fit.
//
// 32 columns take 8 words `low` and then 4 words `high`, laid out so that shifts and masks give two weights at once.
// Column j is the lower half, and column j + 16 the upper, of
//   (low[j % 8] >> 8 * floor(j / 8)) & 0x00ff00ff | rotateLeft(high[j % 4], 4 * floor(j / 4)) & 0x87008700
// An outlier has zeros there.

export const UNPACKABLE = 0xffff;
/** The columns that bring a word to the list. */
export const LIST_COLUMNS = 128;

const SPAN = 2048;
const OCTAVE = 128;
/** A few huge weights are better listed than the many that they push out, so the base comes down by up to this much. */
const MOST_LOWERED = 16 * OCTAVE;

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
const rotateLeft = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));

/** Sets every byte of one row's `values` and `list`. */
export function packRow(row: Uint16Array, values: Uint8Array, list: Uint8Array): void {
  const room = Math.ceil(row.length / LIST_COLUMNS) - 1;
  const fits = (bits: number, base: number): boolean => ((bits & 0x7fff) - base) >>> 0 < SPAN;
  const countFor = (base: number): number => row.reduce((count, bits) => count + Number(!fits(bits, base)), 0);
  let base = row.reduce((top, bits) => Math.max(top, bits & 0x7fff), SPAN - 1) - (SPAN - 1);
  const lowest = Math.max(0, base - MOST_LOWERED);
  while (countFor(base) > room && base - OCTAVE >= lowest) base -= OCTAVE;

  const [words, entries] = [viewOf(values.fill(0)), viewOf(list.fill(0))];
  const add = (at: number, bits: number): void => words.setInt32(at, words.getInt32(at, true) | bits, true);
  let count = 0;
  for (const [column, bits] of row.entries()) {
    if (fits(bits, base)) {
      const [at, j, code] = [48 * (column >> 5), column % 16, (bits - base) << (column & 16)];
      add(at + 4 * (j % 8), (code & 0x00ff00ff) << (j & 8));
      add(at + 32 + 4 * (j % 4), rotateLeft(code & 0x87008700, 32 - (j & 12)));
    } else if (++count <= room) {
      entries.setInt32(4 * count, bits | (column << 16), true);
    }
  }
  entries.setInt32(0, base | ((count > room ? UNPACKABLE : count) << 16), true);
}

export function unpackRow(values: Uint8Array, list: Uint8Array, into: Float32Array): void {
  const [words, entries] = [viewOf(values), viewOf(list)];
  const out = new Uint32Array(into.buffer, into.byteOffset, into.length);
  const base = entries.getUint16(0, true);
  for (let column = 0; column < out.length; column++) {
    const [at, j] = [48 * (column >> 5), column % 16];
    const low = (words.getInt32(at + 4 * (j % 8), true) >> (j & 8)) & 0x00ff00ff;
    const high = rotateLeft(words.getInt32(at + 32 + 4 * (j % 4), true), j & 12) & 0x87008700;
    out[column] = (((low | high) >> (column & 16)) + base) << 16;
  }
  const count = Math.min(entries.getUint16(2, true), Math.ceil(out.length / LIST_COLUMNS) - 1);
  for (let i = 1; i <= count; i++) out[entries.getUint16(4 * i + 2, true)] = entries.getUint16(4 * i, true) << 16;
}
