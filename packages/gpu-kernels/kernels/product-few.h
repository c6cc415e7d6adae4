// Products for one or two rows of x, which memory bounds. A threadgroup makes 8 sums for each row. Each thread
// keeps one chunk of x in registers and takes it through those rows of weights; then a thread adds up each row's chunks.
#pragma once
#include <metal_stdlib>
#include "math.h"
#include "matrix.h"
using namespace metal;

// Kernels declare SHARED float[rows of x * FEW_SUMS * FEW_THREADS].
enum { FEW_THREADS = 128, FEW_SUMS = 8 };

// Where a sum keeps a chunk's term. Each has its own order, which keeps the adding threads on different banks.
inline uint termAt(uint sum, uint place) { return sum * FEW_THREADS + (place ^ sum); }

// A thread's share: one of the `chunks` in each of `rows` rows. Their terms go to `place` in the sums from `firstSum` on.
struct ChunkRun {
  uint firstRow, rows, chunk, chunks, firstSum, place;
};

template <uint format, uint chunkWords, uint xRows>
inline void sumPackedChunks(Matrix matrix, ChunkRun run, thread const float4* x, threadgroup float* sums) {
  // 64 bytes or more are in flight for each thread before it uses the first.
  const uint batch = (15 + chunkWords) / chunkWords;
  device const uchar* values = matrix.values + element_at(run.firstRow, run.chunks, run.chunk) * (chunkWords * 4);
  // As a constant, it takes the branches out of the scales.
  if (!isFp8(format)) matrix.format = format;
#pragma unroll 1
  for (uint row = 0; row < run.rows; row += batch) {
    uint words[24], scales[4];
#pragma unroll
    for (uint i = 0; i < batch; i++) {
      uint own = min(row + i, run.rows - 1);
      loadWords<chunkWords>(values + own * run.chunks * (chunkWords * 4), matrix.loadBytes, words + i * chunkWords);
      scales[i] = loadChunkScale(matrix, run.firstRow + own, run.chunk, run.chunks);
    }
    // Without this, a compiler saves registers by putting each load just before its use, and so waits for every one.
    simdgroup_barrier(mem_flags::mem_device);
#pragma unroll
    for (uint i = 0; i < batch; i++) {
      float chains[2] = {0.0f, 0.0f};
      uint pairs[16];
      if (format == FORMAT_PACKED_BF16) {
        uint own = run.firstRow + min(row + i, run.rows - 1);
        unpackChunk(matrix, own, run.chunk, run.chunks, scales[i], words + i * chunkWords, pairs);
      }
#pragma unroll
      for (uint c = 0; c < CHUNK; c += 4) {
        float4 weights = decodeFour<format>(format == FORMAT_PACKED_BF16 ? pairs : words + i * chunkWords, c);
#pragma unroll
        for (uint r = 0; r < xRows; r++) chains[r] = chainFour(weights, x[r * 8 + c / 4], chains[r]);
      }
#pragma unroll
      for (uint r = 0; r < xRows; r++) {
        sums[termAt(r * FEW_SUMS + run.firstSum + row + i, run.place)] = chains[r] * chunkScale(matrix, scales[i]);
      }
    }
  }
}

inline void sumPlainChunks(Matrix matrix, ChunkRun run, device const float* x, threadgroup float* sums) {
#pragma unroll 1
  for (uint row = 0; row < run.rows; row++) {
    ulong chunk = element_at(run.firstRow + row, run.chunks, run.chunk);
    float chain = 0.0f;
#pragma unroll 4
    for (uint c = 0; c < CHUNK; c++) chain = fma(weightAt(matrix, chunk * CHUNK + c), x[c], chain);
    float scale = chunkScale(matrix, loadChunkScale(matrix, run.firstRow + row, run.chunk, run.chunks));
    sums[termAt(run.firstSum + row, run.place)] = chain * scale;
  }
}

// The rows of a threadgroup. One without a second row repeats its first.
struct RowPair {
  device const float* x0;
  device const float* x1;
  device float* out0;
  device float* out1;
};

// If gated, the later half of a row's sums are the second matrix's.
template <uint xRows>
inline void multiplyFew(Product product, RowPair pair, uint group, threadgroup float* sums, uint tid) {
  const uint rowSums = FEW_SUMS, gatedSums = rowSums / 2;
  uint groupOutputs = product.gated ? gatedSums : rowSums;
  uint firstOutput = group * groupOutputs, firstRow = product.firstRow + firstOutput;
  uint rows = min(groupOutputs, product.outputs - firstOutput), chunks = product.columns / CHUNK;
  // Where chunks run short, threadgroups leave different SIMD-groups idle, and so different parts of a core.
  uint place = (tid + group * 32) % FEW_THREADS;
  uint ownRow = tid % groupOutputs;
  bool adds = tid < xRows * rowSums && ownRow < rows, addsSecond = product.gated && tid % rowSums >= gatedSums;
  float scale = adds ? rowScale(addsSecond ? product.second : product.first, firstRow + ownRow) : 0.0f;
  float total = 0.0f;
  for (uint firstChunk = 0; firstChunk < chunks; firstChunk += FEW_THREADS) {
    // Lanes past the end repeat the last chunk, so that a SIMD-group stays together. Their sums are not added.
    uint chunk = min(firstChunk + place, chunks - 1);
    if (firstChunk > 0) threadgroup_barrier(mem_flags::mem_threadgroup);
    if (firstChunk + place / 32 * 32 < chunks) {
      float4 x[xRows * 8];
#pragma unroll
      for (uint i = 0; i < xRows * 8; i++) {
        x[i] = loadFour((i < 8 ? pair.x0 : pair.x1) + chunk * CHUNK + i % 8 * 4, product.alignedX);
      }
#pragma unroll 1
      for (uint m = 0; m < (product.gated ? 2u : 1u); m++) {
        Matrix matrix = m == 0 ? product.first : product.second;
        ChunkRun run = {firstRow, rows, chunk, chunks, m * gatedSums, place};
        if (matrix.loadBytes == 0) {
#pragma unroll 1
          for (uint r = 0; r < xRows; r++, run.firstSum += rowSums) {
            sumPlainChunks(matrix, run, (r == 0 ? pair.x0 : pair.x1) + chunk * CHUNK, sums);
          }
        } else {
#define SUM_CHUNKS(format, words) sumPackedChunks<format, words, xRows>(matrix, run, x, sums)
          WITH_PACKED_FORMAT(matrix.format, SUM_CHUNKS);
        }
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    uint count = adds ? min(uint(FEW_THREADS), chunks - firstChunk) : 0u;
#pragma unroll 16
    for (uint i = 0; i < count; i++) total += sums[termAt(tid, i)];
  }
  if (tid >= 32) return;
  float value = total * scale;
  if (product.gated) value = activate(value, simd_shuffle_xor(value, ushort(gatedSums)), product.activation);
  if (adds && !addsSecond && (tid < rowSums || pair.out1 != pair.out0)) {
    (tid < rowSums ? pair.out0 : pair.out1)[firstOutput + ownRow] = value;
  }
}
