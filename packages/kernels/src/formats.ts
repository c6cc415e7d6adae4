// The weight formats, as a backend sees them in memory. Sizes, checks, the reference and test weights derive from here.
import type { Address, Weights } from "./backend.ts";
import { LIST_COLUMNS, packRow, unpackRow } from "./packed-bf16.ts";

export interface Format {
  /** Of one value. Values are little-endian, and aligned to their own size unless `alignmentBytes` says more. */
  readonly bits: number;
  readonly alignmentBytes?: number;
  readonly mostColumns?: number;
  /** One scale of so many bytes for each block of weights, row-major. Blocks at the edges may be partial. */
  readonly scales?: { readonly rows: number; readonly columns: number; readonly bytes: number };
  /** Unless it is `exact`, a product may round each run of its input to whole steps from -levels to levels. */
  readonly inputRounding?: { readonly columns: number; readonly levels: number };
  /** One row as float32, from its values and its row of scales. Neither need be aligned. */
  decode(values: Uint8Array, scales: Uint8Array, into: Float32Array): void;
  /** Weights of about this size, for tests. `random` is uniform from -1 to 1. */
  sample(rows: number, columns: number, size: number, random: () => number): [ArrayBufferView, ArrayBufferView?];
}

/** A block that is as wide as its row, whatever the matrix. */
const WHOLE_ROW = 2 ** 52;

const f32: Format = {
  bits: 32,
  decode: (values, _, into) => bytesOf(into).set(values.subarray(0, into.byteLength)),
  sample: (rows, columns, size, random) => [new Float32Array(rows * columns).map(() => size * random())],
};

const bf16: Format = {
  bits: 16,
  decode(values, _, into) {
    const words = new Uint32Array(into.buffer, into.byteOffset, into.length);
    for (let i = 0; i < words.length; i++) words[i] = (values[2 * i] << 16) | (values[2 * i + 1] << 24);
  },
  sample: (...args) => [new Uint16Array(f32.sample(...args)[0].buffer).filter((_, i) => i % 2 === 1)],
};

/** Its "scales" are each row's list. Products give the bits that they give for the BF16 that it was packed from. */
const packedBf16: Format = {
  bits: 12,
  alignmentBytes: 8,
  mostColumns: 2 ** 16,
  scales: { rows: 1, columns: LIST_COLUMNS, bytes: 4 },
  decode: unpackRow,
  sample(rows, columns, size, random) {
    const bytes = weightBytes("packedBf16", 1, columns);
    const [values, lists] = [new Uint8Array(rows * bytes.values), new Uint8Array(rows * bytes.scales)];
    const of = (all: Uint8Array, length: number, r: number): Uint8Array => all.subarray(r * length, (r + 1) * length);
    for (let r = 0; r < rows; r++) {
      const row = bf16.sample(1, columns, size, random)[0] as Uint16Array;
      // These become outliers.
      for (let i = 1; i < bytes.scales / 8; i++) row[Math.floor(Math.abs(random()) * columns)] &= 0x8fff;
      packRow(row, of(values, bytes.values, r), of(lists, bytes.scales, r));
    }
    return [values, lists];
  },
};

/** The values of all 2^bits codes of a float with a sign, subnormals and this many bits of exponent, as if all were finite. */
function floatCodes(bits: number, exponentBits: number): Float32Array {
  const [steps, bias] = [2 ** (bits - 1 - exponentBits), 2 ** (exponentBits - 1) - 1];
  return new Float32Array(2 ** bits).map((_, code) => {
    const exponent = Math.floor(code / steps) % 2 ** exponentBits;
    const size = (Math.min(1, exponent) + (code % steps) / steps) * 2 ** (Math.max(1, exponent) - bias);
    return code >> (bits - 1) ? -size : size;
  });
}

let halves: Float32Array | undefined;

const f16: Format = {
  bits: 16,
  decode(values, _, into) {
    halves ??= floatCodes(16, 5).map((x) => (Math.abs(x) < 65536 ? x : Math.abs(x) > 65536 ? Number.NaN : x / 0));
    for (let i = 0; i < into.length; i++) into[i] = halves[values[2 * i] | (values[2 * i + 1] << 8)];
  },
  // Most are near `size`, and a few subnormal.
  sample: (rows, columns, size, random) => [
    new Uint16Array(rows * columns).map(() => {
      return (random() < 0 ? 0x8000 : 0) + 1024 * (16 + Math.log2(size)) * Math.abs(random()) ** 0.25;
    }),
  ],
};

/** Values from -127 to 127, times a float32 scale. */
const int8: Format = {
  bits: 8,
  scales: { rows: 1, columns: WHOLE_ROW, bytes: 4 },
  inputRounding: { columns: WHOLE_ROW, levels: 32767 },
  decode(values, scales, into) {
    const scale = new DataView(scales.buffer, scales.byteOffset).getFloat32(0, true);
    for (let i = 0; i < into.length; i++) into[i] = ((values[i] << 24) >> 24) * scale;
  },
  sample: (rows, columns, size, random) => [
    new Int8Array(rows * columns).map(() => Math.round(127 * random())),
    new Float32Array(rows).map(() => ((2 + random()) * size) / 254),
  ],
};

const E2M1 = Float32Array.of(0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6);
const E8M0 = Float64Array.from({ length: 256 }, (_, byte) => (byte === 255 ? Number.NaN : 2 ** (byte - 127)));

/** E2M1 codes, an even column in the low nibble, times 2^(scale byte - 127). The smallest scale may act as zero. */
const mxfp4: Format = {
  bits: 4,
  scales: { rows: 1, columns: 32, bytes: 1 },
  inputRounding: { columns: 32, levels: 127 },
  decode(values, scales, into) {
    for (let i = 0; i < into.length / 2; i++) {
      const scale = E8M0[scales[i >> 4]];
      into[2 * i] = E2M1[values[i] & 15] * scale;
      into[2 * i + 1] = E2M1[values[i] >> 4] * scale;
    }
  },
  sample: (rows, columns, size, random) => [
    new Uint8Array((rows * columns) / 2).map(() => 128 + 128 * random()),
    new Uint8Array((rows * columns) / 32).map(() => 124.5 + Math.log2(size) + 2 * random()),
  ],
};

const E4M3 = floatCodes(8, 4).map((value, code) => ((code & 0x7f) === 0x7f ? Number.NaN : value));

/**
 * E4M3 codes, times their block's scale: a float32, or 2^(scale byte - 127) as in MXFP4. Searching the codes for NaN
 * would take longer than reading them, so every product passes it on instead.
 */
function fp8(block: Required<Format>["scales"]): Format {
  const isFloat = block.bytes === 4;
  const scaleAt = (scales: Uint8Array, index: number): number =>
    isFloat ? new DataView(scales.buffer, scales.byteOffset).getFloat32(4 * index, true) : E8M0[scales[index]];
  return {
    bits: 8,
    scales: block,
    decode(values, scales, into) {
      for (let first = 0; first < into.length; first += block.columns) {
        const [scale, end] = [scaleAt(scales, first / block.columns), Math.min(into.length, first + block.columns)];
        for (let i = first; i < end; i++) into[i] = E4M3[values[i]] * scale;
      }
    },
    sample(rows, columns, size, random) {
      const count = Math.ceil(rows / block.rows) * Math.ceil(columns / block.columns);
      const scales = new Float32Array(count).map(() => (size * 4 ** random()) / 256);
      return [
        new Uint8Array(rows * columns).map(() => (random() < 0 ? 128 : 0) + 63.49 * (1 + random())),
        isFloat ? scales : Uint8Array.from(scales, (scale) => 127.5 + Math.log2(scale)),
      ];
    },
  };
}

const fp8x128 = fp8({ rows: 128, columns: 128, bytes: 4 });
const fp8x32 = fp8({ rows: 32, columns: 32, bytes: 1 });
const mxfp8 = fp8({ rows: 1, columns: 32, bytes: 1 });

/** A format's code in native kernels is its place here. */
export const FORMATS = { f32, bf16, int8, mxfp4, f16, fp8x128, fp8x32, mxfp8, packedBf16 } as const;

export type WeightFormat = keyof typeof FORMATS;

export const FORMAT_NAMES = Object.keys(FORMATS) as readonly WeightFormat[];

/** The bytes that a matrix's values and its scales take. */
export function weightBytes(format: WeightFormat, rows: number, columns: number): { values: number; scales: number } {
  if (!FORMATS[format]) throw new RangeError(`Expected a weight format (${FORMAT_NAMES.join(", ")}), found ${format}.`);
  const { bits, scales: block } = FORMATS[format];
  const scales = block ? Math.ceil(rows / block.rows) * Math.ceil(columns / block.columns) * block.bytes : 0;
  return { values: (rows * columns * bits) / 8, scales };
}

/** How far into a matrix's values a row starts, and how far into its scales that row's block does. */
export function rowOffsets(format: WeightFormat, row: number, columns: number): { values: number; scales: number } {
  const blockStart = row - (row % (FORMATS[format].scales?.rows ?? 1));
  return { values: weightBytes(format, row, columns).values, scales: weightBytes(format, blockStart, columns).scales };
}

/** Some rows of a matrix, as a matrix. They must start a block of scales. */
export function weightRows(weights: Weights, first: number, rows: number): Weights {
  const { format, columns, values, scales } = weights;
  const blockRows = FORMATS[format].scales?.rows ?? 1;
  if (first % blockRows !== 0)
    throw new RangeError(`Expected a multiple of ${blockRows} rows to skip, found ${first}.`);
  const skipped = rowOffsets(format, first, columns);
  const moved = ({ memory, byteOffset }: Address, bytes: number): Address => ({
    memory,
    byteOffset: byteOffset + bytes,
  });
  return {
    format,
    rows,
    columns,
    values: moved(values, skipped.values),
    scales: scales && moved(scales, skipped.scales),
  };
}

export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}
