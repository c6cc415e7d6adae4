// A SIMD-group quantizes one row.
#include <metal_stdlib>
#include "matrix.h"
using namespace metal;

struct QuantizeArgs {
  uint matrix[6];
  uint rows, columns, outOffset;
};

[[max_total_threads_per_threadgroup(128)]]
kernel void quantize_rows(constant QuantizeArgs& p [[buffer(0)]], device const uchar* values [[buffer(1)]],
                          device uchar* out [[buffer(2)]], device float* outScales [[buffer(3)]],
                          uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint row = group.x * 4 + tid / 32, lane = tid % 32;
  if (row >= p.rows) return;
  Matrix matrix = matrixOf(p.matrix, values, values);
  ulong start = ulong(row) * p.columns;
  float largest = 0.0f;
#pragma unroll 4
  for (uint c = lane; c < p.columns; c += 32) largest = max(largest, fabs(weightAt(matrix, start + c)));
  float scale = precise::divide(simd_max(largest), 127.0f);
  if (lane == 0) outScales[row] = scale;
#pragma unroll 4
  for (uint c = lane; c < p.columns; c += 32) {
    // A subnormal scale is so coarse that the quotient can pass 127.
    float rounded = scale == 0.0f ? 0.0f : rint(precise::divide(weightAt(matrix, start + c), scale));
    out[p.outOffset + start + c] = uchar(int(clamp(rounded, -127.0f, 127.0f)));
  }
}
