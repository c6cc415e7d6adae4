// linear and expandValues. The grid is rows of x, outputs and heads: threadgroups that share weights run together.
#include <metal_stdlib>
#include "product-few.h"
#include "product-tile.h"
using namespace metal;

// Head h takes the h-th run of `columns` in x through the weights' rows from firstRow + h * headRows on.
struct LinearArgs {
  uint matrix[6];
  uint rows, columns, outputs, xStride, outStride, alignedX, firstRow, headRows;
};

inline Product linearProduct(constant LinearArgs& p, device const uchar* values, device const uchar* scales, uint head) {
  Matrix matrix = matrixOf(p.matrix, values, scales);
  uint firstRow = p.firstRow + head * p.headRows;
  Product product = {matrix, matrix, false, {0.0f, 0.0f, 0.0f}, firstRow, p.outputs, p.columns, p.alignedX != 0};
  return product;
}

inline RowPair linearPair(constant LinearArgs& p, device const float* x, device float* out, uint row, uint head) {
  ulong first = row, second = min(row + 1, p.rows - 1);
  x += head * p.columns;
  out += head * p.outputs;
  RowPair pair = {x + first * p.xStride, x + second * p.xStride, out + first * p.outStride, out + second * p.outStride};
  return pair;
}

[[max_total_threads_per_threadgroup(128)]]
kernel void linear_one(constant LinearArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                       device float* out [[buffer(2)]], device const uchar* values [[buffer(3)]],
                       device const uchar* scales [[buffer(4)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float sums[1024];
  RowPair pair = linearPair(p, x, out, group.x, group.z);
  multiplyFew<1>(linearProduct(p, values, scales, group.z), pair, group.y, sums, tid);
}

[[max_total_threads_per_threadgroup(128)]]
kernel void linear_two(constant LinearArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                       device float* out [[buffer(2)]], device const uchar* values [[buffer(3)]],
                       device const uchar* scales [[buffer(4)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float sums[2048];
  RowPair pair = linearPair(p, x, out, group.x * 2, group.z);
  multiplyFew<2>(linearProduct(p, values, scales, group.z), pair, group.y, sums, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void linear_tile(constant LinearArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                        device float* out [[buffer(2)]], device const uchar* values [[buffer(3)]],
                        device const uchar* scales [[buffer(4)]],
                        uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float4 tileWeights[1024];
  SHARED float4 tileX[576];
  SHARED float4 tileScales[32];
  SHARED uint rowNumbers[128];
  uint firstRow = group.x * TILE_ROWS, rows = min(uint(TILE_ROWS), p.rows - firstRow);
  if (tid < 128) rowNumbers[tid] = firstRow + min(tid % TILE_ROWS, rows - 1);
  Tile tile = {(threadgroup float*)tileWeights, tileX, (threadgroup float*)tileScales, rowNumbers, rows};
  multiplyTile(linearProduct(p, values, scales, group.z), tile, x + group.z * p.columns, p.xStride,
               out + group.z * p.outputs, p.outStride, group.y, tid);
}
