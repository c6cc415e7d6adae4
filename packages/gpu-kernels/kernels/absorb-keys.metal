// A thread makes one column of one head, for 8 rows of x. The grid is rows, columns of out in a head, and heads.
#include <metal_stdlib>
#include "matrix.h"
using namespace metal;

struct AbsorbKeysArgs {
  uint matrix[6];
  uint rows, columns, keyRows, headRows, ropeColumns, xStride, outStride;
};

// A column's weights in the eight rows from `firstKey` on.
inline void loadKeyWeights(constant AbsorbKeysArgs& p, Matrix matrix, uint head, uint firstKey, uint column,
                           thread float* weights) {
#pragma unroll
  for (uint i = 0; i < 8; i++) {
    uint row = head * p.headRows + min(firstKey + i, p.keyRows - 1);
    uint stored = loadChunkScale(matrix, row, column / CHUNK, p.columns / CHUNK);
    float weight = matrix.format == FORMAT_PACKED_BF16 ? packedWeightAt(matrix, row, column, p.columns / CHUNK, stored)
                                                       : weightAt(matrix, ulong(row) * p.columns + column);
    weights[i] = weight * (chunkScale(matrix, stored) * rowScale(matrix, row));
  }
}

[[max_total_threads_per_threadgroup(128)]]
kernel void absorb_keys(constant AbsorbKeysArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                        device float* out [[buffer(2)]], device const uchar* values [[buffer(3)]],
                        device const uchar* scales [[buffer(4)]],
                        uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint firstRow = group.x * 8, rows = min(8u, p.rows - firstRow), column = group.y * 128 + tid;
  if (column >= p.columns + p.ropeColumns) return;
  x += ulong(firstRow) * p.xStride + group.z * (p.keyRows + p.ropeColumns);
  out += ulong(firstRow) * p.outStride + group.z * (p.columns + p.ropeColumns) + column;
  if (column >= p.columns) {
    for (uint r = 0; r < rows; r++) out[r * p.outStride] = x[r * p.xStride + p.keyRows + (column - p.columns)];
    return;
  }
  Matrix matrix = matrixOf(p.matrix, values, scales), asInt8 = matrix;
  asInt8.format = FORMAT_INT8;
  float sums[8] = {0.0f};
  for (uint firstKey = 0; firstKey < p.keyRows; firstKey += 8) {
    float weights[8];
    // Where the format is known, no branch lies between the loads, so all are in flight at once.
    if (matrix.format == FORMAT_INT8) loadKeyWeights(p, asInt8, group.z, firstKey, column, weights);
    else loadKeyWeights(p, matrix, group.z, firstKey, column, weights);
#pragma unroll
    for (uint r = 0; r < 8; r++) {
      if (r >= rows) continue;
      device const float* query = x + r * p.xStride + firstKey;
#pragma unroll
      for (uint i = 0; i < 8; i++) {
        if (firstKey + i < p.keyRows) sums[r] = fma(weights[i], query[i], sums[r]);
      }
    }
  }
#pragma unroll
  for (uint r = 0; r < 8; r++) {
    if (r < rows) out[r * p.outStride] = sums[r];
  }
}
