// Products for many rows of x, which arithmetic bounds. A threadgroup takes 64 rows of x through 128 rows of weights, a
// chunk at a time, and each of its 256 threads keeps 4 x 8 sums. If gated, the last 64 are the second matrix's.
#pragma once
#include <metal_stdlib>
#include "math.h"
#include "matrix.h"
using namespace metal;

// A row of x takes 8 float4s and one of padding, against bank conflicts.
enum { TILE_ROWS = 64, TILE_PITCH = 9 };

struct Tile {
  // [CHUNK columns][128 rows], decoded.
  threadgroup float* weights;
  // [TILE_ROWS][TILE_PITCH]
  threadgroup float4* x;
  // [128]: the chunk's scales, and at the end the rows'.
  threadgroup float* scales;
  // [2][TILE_ROWS]: the rows of x, and then of out. The kernel fills all of it, and repeats its last row if need be.
  threadgroup uint* rowNumbers;
  uint rows;
};

template <uint format>
inline void stagePackedChunk(thread const uint* words, threadgroup float* to) {
#pragma unroll
  for (uint c = 0; c < CHUNK; c += 4) {
    float4 four = decodeFour<format>(words, c);
    to[c * 128] = four.x;
    to[(c + 1) * 128] = four.y;
    to[(c + 2) * 128] = four.z;
    to[(c + 3) * 128] = four.w;
  }
}

inline void fetchChunk(Matrix matrix, ulong chunk, thread uint* words) {
  if (matrix.loadBytes == 0) return;
#define LOAD_CHUNK(format, count) loadWords<count>(matrix.values + chunk * (4 * count), matrix.loadBytes, words)
  WITH_PACKED_FORMAT(matrix.format, LOAD_CHUNK);
}

inline void stageChunk(Matrix matrix, ulong chunk, thread const uint* words, threadgroup float* to) {
  if (matrix.loadBytes == 0) {
#pragma unroll 4
    for (uint c = 0; c < CHUNK; c++) to[c * 128] = weightAt(matrix, chunk * CHUNK + c);
  } else {
#define STAGE_CHUNK(format, count) stagePackedChunk<format>(words, to)
    WITH_PACKED_FORMAT(matrix.format, STAGE_CHUNK);
  }
}

// A thread's 8 values of a row of 128: four from each half, so that it has both the gate and the up of an output.
inline void loadEight(threadgroup const float* from, uint quad, thread float* to) {
#pragma unroll
  for (uint side = 0; side < 2; side++) {
    float4 four = ((threadgroup const float4*)from)[side * 16 + quad];
#pragma unroll
    for (uint j = 0; j < 4; j++) to[side * 4 + j] = four[j];
  }
}

inline void addChunk(Tile tile, uint ownRow, uint quad, bool scaled, thread float* totals) {
  float chains[32] = {};
  // Unrolled further, this would not fit an Apple GPU's instruction cache.
#pragma unroll 2
  for (uint c = 0; c < CHUNK; c += 4) {
    float4 x[4];
#pragma unroll
    for (uint i = 0; i < 4; i++) x[i] = tile.x[(ownRow + 2 * i) * TILE_PITCH + c / 4];
#pragma unroll
    for (uint k = 0; k < 4; k++) {
      float weights[8];
      loadEight(tile.weights + (c + k) * 128, quad, weights);
#pragma unroll
      for (uint i = 0; i < 4; i++) {
        float value = x[i][k];
#pragma unroll
        for (uint j = 0; j < 8; j++) chains[i * 8 + j] = fma(weights[j], value, chains[i * 8 + j]);
      }
    }
  }
  if (scaled) {
    float scales[8];
    loadEight(tile.scales, quad, scales);
#pragma unroll
    for (uint i = 0; i < 32; i++) chains[i] *= scales[i % 8];
  }
#pragma unroll
  for (uint i = 0; i < 32; i++) totals[i] += chains[i];
}

inline void multiplyTile(Product product, Tile tile, device const float* x, uint xStride, device float* out,
                         uint outStride, uint group, uint tid) {
  uint groupOutputs = product.gated ? 64u : 128u, firstOutput = group * groupOutputs, chunks = product.columns / CHUNK;
  // The first 128 threads stage a row of weights each, and the others four columns of four rows of x.
  uint own = tid % 128;
  Matrix matrix = product.gated && own >= 64 ? product.second : product.first;
  uint weightRow = product.firstRow + min(firstOutput + own % groupOutputs, product.outputs - 1);
  ulong firstChunk = ulong(weightRow) * chunks;
  bool scaled = hasChunkScales(product.first.format) || hasChunkScales(product.second.format);
  // A SIMD-group has 8 rows of x to itself, and so has nothing to multiply if they lie past the end.
  uint ownRow = tid / 32 * 8 + tid % 2, quad = tid % 32 / 2;
  threadgroup_barrier(mem_flags::mem_threadgroup);

  float totals[32] = {};
  // Each turn loads one chunk into registers, and meanwhile multiplies the one before.
  uint words[16] = {0}, scale = 0;
#pragma unroll 1
  for (uint chunk = 0;; chunk++) {
    if (chunk < chunks && tid < 128) {
      fetchChunk(matrix, firstChunk + chunk, words);
      scale = loadChunkScale(matrix, weightRow, chunk, chunks);
    } else if (chunk < chunks) {
#pragma unroll
      for (uint i = 0; i < 4; i++) {
        ulong at = element_at(tile.rowNumbers[own / 8 + 16 * i], xStride, chunk * CHUNK + own % 8 * 4);
        float4 four = loadFour(x + at, product.alignedX);
#pragma unroll
        for (uint j = 0; j < 4; j++) words[4 * i + j] = as_type<uint>(four[j]);
      }
    }
    if (chunk > 0 && ownRow < tile.rows) addChunk(tile, ownRow, quad, scaled, totals);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (chunk == chunks) break;
    if (tid < 128) {
      if (matrix.format == FORMAT_PACKED_BF16) {
        uint pairs[16];
        unpackChunk(matrix, weightRow, chunk, chunks, scale, words, pairs);
#pragma unroll
        for (uint i = 0; i < 16; i++) words[i] = pairs[i];
      }
      stageChunk(matrix, firstChunk + chunk, words, tile.weights + tid);
      tile.scales[tid] = chunkScale(matrix, scale);
    } else {
#pragma unroll
      for (uint i = 0; i < 4; i++) {
        uint4 four = uint4(words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]);
        tile.x[(own / 8 + 16 * i) * TILE_PITCH + own % 8] = as_type<float4>(four);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }

  // The sums leave through threadgroup memory, 32 rows at a time, so that neighbouring threads write neighbours.
  if (tid < 128) tile.scales[tid] = rowScale(matrix, weightRow);
#pragma unroll 1
  for (uint firstRow = 0; firstRow < tile.rows; firstRow += 32) {
    if (ownRow / 32 == firstRow / 32) {
#pragma unroll
      for (uint i = 0; i < 32; i += 4) {
        ((threadgroup float4*)tile.weights)[(ownRow % 32 + i / 8 * 2) * 32 + i % 8 * 4 + quad] =
            float4(totals[i], totals[i + 1], totals[i + 2], totals[i + 3]);
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    uint column = tid % groupOutputs, rows = firstOutput + column < product.outputs ? min(32u, tile.rows - firstRow) : 0u;
    for (uint r = tid / groupOutputs; r < rows; r += 256 / groupOutputs) {
      float value = tile.weights[r * 128 + column] * tile.scales[column];
      if (product.gated) {
        float up = tile.weights[r * 128 + 64 + column] * tile.scales[64 + column];
        value = activate(value, up, product.activation);
      }
      out[ulong(tile.rowNumbers[TILE_ROWS + firstRow + r]) * outStride + firstOutput + column] = value;
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
}
