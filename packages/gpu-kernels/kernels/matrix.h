// Weight matrices, and the one arithmetic of every product.
//
// A row of weights is cut into chunks of 32 columns. A chunk's sum is a chain of fma from 0, in the order of its
// columns, times the chunk's scale. An output is the sum of those from 0, in the order of the chunks, times the row's
// scale. Chunks can so be shared out among threads (product-few.h) or walked by one (product-tile.h), with equal bits.
#pragma once
#include <metal_stdlib>
#include "math.h"
using namespace metal;

// In the order of FORMATS in @k3-engine/kernels.
enum {
  FORMAT_F32, FORMAT_BF16, FORMAT_INT8, FORMAT_MXFP4, FORMAT_F16, FORMAT_FP8X128, FORMAT_FP8X32, FORMAT_MXFP8,
  FORMAT_PACKED_BF16
};
enum { MATRIX_WORDS = 6, CHUNK = 32 };

// The FP8 formats differ only in their scales, so templates take the first for all.
inline bool isFp8(uint format) { return format >= FORMAT_FP8X128 && format <= FORMAT_MXFP8; }
inline bool hasChunkScales(uint format) { return format == FORMAT_MXFP4 || isFp8(format); }

// Runs CALL(format, words of a chunk) with constants, for a matrix whose values may be loaded many at a time.
#define WITH_PACKED_FORMAT(format, CALL)                               \
  if (format == FORMAT_MXFP4) CALL(FORMAT_MXFP4, 4);                   \
  else if (format == FORMAT_INT8) CALL(FORMAT_INT8, 8);                \
  else if (format == FORMAT_F16) CALL(FORMAT_F16, 16);                 \
  else if (isFp8(format)) CALL(FORMAT_FP8X128, 8);                     \
  else if (format == FORMAT_PACKED_BF16) CALL(FORMAT_PACKED_BF16, 12); \
  else CALL(FORMAT_BF16, 16)

struct Matrix {
  device const uchar* values;
  device const uchar* scales;
  uint format;
  // 16 or 8 if the values may be loaded that many bytes at a time, and 0 if they are loaded one by one.
  uint loadBytes;
};

// `words` are: format, loadBytes, the offsets of the values and the scales, and which buffers hold those.
inline Matrix matrixOf(constant uint* words, device const uchar* values, device const uchar* scales) {
  Matrix matrix = {values + words[2], scales + words[3], words[0], words[1]};
  return matrix;
}

// outputs = first · x, or activation(first · x, second · x) if gated, over the matrices' rows from `firstRow` on.
struct Product {
  Matrix first, second;
  bool gated;
  Activation activation;
  uint firstRow, outputs, columns;
  // Whether each row of x starts at a multiple of 16 bytes.
  bool alignedX;
};

inline float2 twoHalves(uint bits) {
  half2 pair = as_type<half2>(bits);
  return float2(float(pair.x), float(pair.y));
}

// Two E2M1 codes, each with its sign and three other bits where a half has its sign and bits 11 to 9, read as halves.
// That gives 2^-14 of their values, which rowScale makes up for.
inline float2 placedCodes(uint bits) { return twoHalves(bits & 0xff00ff00u); }

// Four E4M3 codes, as 1 / FP8_FACTOR of their values.
#ifdef HAS_FP8
enum { FP8_FACTOR = 1 };
inline float4 fourFp8(uint codes) {
  float2 low = twoHalves(fp8_to_halves(codes)), high = twoHalves(fp8_to_halves(codes >> 16));
  return float4(low.x, low.y, high.x, high.y);
}
#else
enum { FP8_FACTOR = 256 };
// Bytes 1 and 3. Their bits but the sign lie in a half from bit 7 on. If all are set, a carry makes the half NaN.
inline float2 twoFp8(uint codes) {
  uint sizes = (codes >> 1) & 0x3f803f80u;
  return twoHalves(sizes | (codes & 0x80008000u) | ((sizes + 0x00800080u) & 0x40004000u));
}
inline float4 fourFp8(uint codes) {
  float2 even = twoFp8(codes << 8), odd = twoFp8(codes);
  return float4(even.x, odd.x, even.y, odd.y);
}
#endif

// Packed BF16. packed-bf16.ts in @k3-engine/kernels has the layout.
inline uint listWords(uint chunks) { return (chunks + 3) / 4; }
inline uint rotateLeft(uint word, uint bits) { return (word << bits) | (word >> ((32 - bits) % 32)); }

inline device const uint* listOf(Matrix matrix, uint row, uint chunks) {
  return (device const uint*)matrix.scales + row * listWords(chunks);
}

// Columns j and j + 16 of a chunk, but for outliers. `header` is the first word of the row's list.
inline uint unpackPair(uint low, uint high, uint j, uint header) {
  return (((low >> (j & 8)) & 0x00ff00ffu) | (rotateLeft(high, j & 12) & 0x87008700u)) + (header & 0xffffu) * 0x10001u;
}

// From a chunk's 12 words to its 16 pairs.
inline void unpackChunk(Matrix matrix, uint row, uint chunk, uint chunks, uint header, thread const uint* words,
                        thread uint* pairs) {
#pragma unroll
  for (uint j = 0; j < 16; j++) pairs[j] = unpackPair(words[j % 8], words[8 + j % 4], j, header);
#pragma unroll 1
  for (uint left = min(header >> 16, listWords(chunks) - 1); left > 0; left--) {
    uint entry = listOf(matrix, row, chunks)[left], column = entry >> 16;
    if (column / CHUNK != chunk) continue;
    uint kept = 0xffff0000u >> (column & 16), bits = (entry & 0xffffu) << (column & 16);
    // Indexing by `column` would put the pairs in memory.
#pragma unroll
    for (uint j = 0; j < 16; j++) pairs[j] = column % 16 == j ? (pairs[j] & kept) | bits : pairs[j];
  }
}

inline float packedWeightAt(Matrix matrix, uint row, uint column, uint chunks, uint header) {
  device const uint* words = (device const uint*)matrix.values + element_at(row, chunks, column / CHUNK) * 12;
  uint bits = unpackPair(words[column % 8], words[8 + column % 4], column, header) >> (column & 16);
#pragma unroll 1
  for (uint left = min(header >> 16, listWords(chunks) - 1); left > 0; left--) {
    uint entry = listOf(matrix, row, chunks)[left];
    if (entry >> 16 == column) bits = entry;
  }
  return as_type<float>(bits << 16);
}

// Weights `column` to `column + 3` of the chunk in `words`, before scaling. For packed BF16 those are its pairs.
template <uint format>
inline float4 decodeFour(thread const uint* words, uint column) {
  if (format == FORMAT_PACKED_BF16) {
    float4 four;
#pragma unroll
    for (uint i = 0; i < 4; i++) {
      four[i] = as_type<float>(column < 16 ? words[column % 16 + i] << 16 : words[column % 16 + i] & 0xffff0000u);
    }
    return four;
  }
  if (format == FORMAT_BF16) {
    uint low = words[column / 2], high = words[column / 2 + 1];
    return float4(as_type<float>(low << 16), as_type<float>(low & 0xffff0000u), as_type<float>(high << 16),
                  as_type<float>(high & 0xffff0000u));
  }
  if (format == FORMAT_F16) {
    float2 low = twoHalves(words[column / 2]), high = twoHalves(words[column / 2 + 1]);
    return float4(low.x, low.y, high.x, high.y);
  }
  if (format == FORMAT_FP8X128) return fourFp8(words[column / 4]);
  if (format == FORMAT_INT8) {
    // Converting an integer is slow. So byte + 128 goes into the fraction of 2^23 or 2^15, where it counts in ones.
    uint low = words[column / 4], high = low >> 16;
    return float4(as_type<float>((low & 0xffu) ^ 0x4b000080u) - 8388736.0f,
                  as_type<float>((low & 0xff00u) ^ 0x47008000u) - 32896.0f,
                  as_type<float>((high & 0xffu) ^ 0x4b000080u) - 8388736.0f,
                  as_type<float>((high & 0xff00u) ^ 0x47008000u) - 32896.0f);
  }
  uint word = words[column / 8];
  uint even = ((word << 1) & 0x0e0e0e0eu) | ((word << 4) & 0x80808080u);
  uint odd = ((word >> 3) & 0x0e0e0e0eu) | (word & 0x80808080u);
  float2 a = placedCodes(even << 8), b = placedCodes(odd << 8), c = placedCodes(even), d = placedCodes(odd);
  return column % 8 == 0 ? float4(a.x, b.x, c.x, d.x) : float4(a.y, b.y, c.y, d.y);
}

// One weight before scaling, at any alignment. Packed BF16 has a function of its own.
inline float weightAt(Matrix matrix, ulong index) {
  if (matrix.format == FORMAT_F32) return ((device const float*)matrix.values)[index];
  if (matrix.format == FORMAT_BF16) return as_type<float>(uint(((device const ushort*)matrix.values)[index]) << 16);
  if (matrix.format == FORMAT_F16) return twoHalves(uint(((device const ushort*)matrix.values)[index])).x;
  if (isFp8(matrix.format)) return fourFp8(uint(matrix.values[index])).x;
  if (matrix.format == FORMAT_INT8) return float(int(uint(matrix.values[index]) ^ 0x80u) - 128);
  uint code = uint(matrix.values[index / 2]) >> (uint(index) % 2 * 4);
  return placedCodes(((code & 7u) << 9) | ((code & 8u) << 12)).x;
}

// A scale byte of 0 acts as zero.
inline float powerOfTwo(uint scaleByte) { return as_type<float>(scaleByte << 23); }

// A chunk's scale as it is stored, in a matrix of `chunks` a row. It comes in two steps, so that nothing waits for the load.
// For packed BF16 it is the first word of the row's list.
inline uint loadChunkScale(Matrix matrix, uint row, uint chunk, uint chunks) {
  if (matrix.format == FORMAT_PACKED_BF16) return listOf(matrix, row, chunks)[0];
  if (matrix.format == FORMAT_FP8X128) return ((device const uint*)matrix.scales)[row / 128 * ((chunks + 3) / 4) + chunk / 4];
  if (!hasChunkScales(matrix.format)) return 127u;
  return uint(matrix.scales[ulong(matrix.format == FORMAT_FP8X32 ? row / 32 : row) * chunks + chunk]);
}

inline float chunkScale(Matrix matrix, uint stored) {
  if (matrix.format == FORMAT_PACKED_BF16) return 1.0f;
  return matrix.format == FORMAT_FP8X128 ? as_type<float>(stored) : powerOfTwo(stored);
}

inline float rowScale(Matrix matrix, uint row) {
  if (matrix.format == FORMAT_INT8) return ((device const float*)matrix.scales)[row];
  if (isFp8(matrix.format)) return float(FP8_FACTOR);
  return matrix.format == FORMAT_MXFP4 ? 16384.0f : 1.0f;
}

template <uint count>
inline void loadWords(device const uchar* from, uint loadBytes, thread uint* words) {
  if (loadBytes == 16) {
#pragma unroll
    for (uint i = 0; i < count; i += 4) {
      uint4 four = ((device const uint4*)from)[i / 4];
      words[i] = four.x;
      words[i + 1] = four.y;
      words[i + 2] = four.z;
      words[i + 3] = four.w;
    }
  } else {
#pragma unroll
    for (uint i = 0; i < count; i += 2) {
      uint2 two = ((device const uint2*)from)[i / 2];
      words[i] = two.x;
      words[i + 1] = two.y;
    }
  }
}

inline float4 loadFour(device const float* from, bool aligned) {
  if (aligned) return *(device const float4*)from;
  return float4(from[0], from[1], from[2], from[3]);
}

inline float chainFour(float4 weights, float4 x, float sum) {
  return fma(weights.w, x.w, fma(weights.z, x.z, fma(weights.y, x.y, fma(weights.x, x.x, sum))));
}
