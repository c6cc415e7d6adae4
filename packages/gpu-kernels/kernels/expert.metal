// Experts of any format, in float32.
#include <metal_stdlib>
#include "expert.h"
#include "product-few.h"
#include "product-tile.h"
using namespace metal;

inline RowPair expertPair(constant ExpertArgs& p, device const float* x, device float* out, uint2 first, uint2 second) {
  RowPair pair = {x + ulong(first.x) * p.xStride, x + ulong(second.x) * p.xStride, out + ulong(first.y) * p.outStride,
                  out + ulong(second.y) * p.outStride};
  return pair;
}

[[max_total_threads_per_threadgroup(128)]]
kernel void expert_one(constant ExpertArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                       device float* out [[buffer(2)]], device const uint* slots [[buffer(3)]],
                       device const uchar* w0 [[buffer(4)]], device const uchar* w1 [[buffer(5)]],
                       device const uchar* w2 [[buffer(6)]], device const uchar* w3 [[buffer(7)]],
                       device const uchar* w4 [[buffer(8)]], device const uchar* w5 [[buffer(9)]],
                       device const uchar* w6 [[buffer(10)]], device const uchar* w7 [[buffer(11)]],
                       device const uchar* w8 [[buffer(12)]], device const uchar* w9 [[buffer(13)]],
                       device const uchar* w10 [[buffer(14)]], device const uchar* w11 [[buffer(15)]],
                       device const uchar* w12 [[buffer(16)]], device const uchar* w13 [[buffer(17)]],
                       device const uchar* w14 [[buffer(18)]], device const uchar* w15 [[buffer(19)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float sums[1024];
  Product product = EXPERT_PRODUCT;
  uint2 rows = expertRows(p, slots, p.starts[group.z]);
  multiplyFew<1>(product, expertPair(p, x, out, rows, rows), group.y, sums, tid);
}

[[max_total_threads_per_threadgroup(128)]]
kernel void expert_two(constant ExpertArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                       device float* out [[buffer(2)]], device const uint* slots [[buffer(3)]],
                       device const uchar* w0 [[buffer(4)]], device const uchar* w1 [[buffer(5)]],
                       device const uchar* w2 [[buffer(6)]], device const uchar* w3 [[buffer(7)]],
                       device const uchar* w4 [[buffer(8)]], device const uchar* w5 [[buffer(9)]],
                       device const uchar* w6 [[buffer(10)]], device const uchar* w7 [[buffer(11)]],
                       device const uchar* w8 [[buffer(12)]], device const uchar* w9 [[buffer(13)]],
                       device const uchar* w10 [[buffer(14)]], device const uchar* w11 [[buffer(15)]],
                       device const uchar* w12 [[buffer(16)]], device const uchar* w13 [[buffer(17)]],
                       device const uchar* w14 [[buffer(18)]], device const uchar* w15 [[buffer(19)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float sums[2048];
  uint place = p.starts[group.z] + group.x * 2, end = p.starts[group.z + 1];
  if (place >= end) return;
  Product product = EXPERT_PRODUCT;
  RowPair pair = expertPair(p, x, out, expertRows(p, slots, place), expertRows(p, slots, min(place + 1, end - 1)));
  multiplyFew<2>(product, pair, group.y, sums, tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void expert_tile(constant ExpertArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                        device float* out [[buffer(2)]], device const uint* slots [[buffer(3)]],
                        device const uchar* w0 [[buffer(4)]], device const uchar* w1 [[buffer(5)]],
                        device const uchar* w2 [[buffer(6)]], device const uchar* w3 [[buffer(7)]],
                        device const uchar* w4 [[buffer(8)]], device const uchar* w5 [[buffer(9)]],
                        device const uchar* w6 [[buffer(10)]], device const uchar* w7 [[buffer(11)]],
                        device const uchar* w8 [[buffer(12)]], device const uchar* w9 [[buffer(13)]],
                        device const uchar* w10 [[buffer(14)]], device const uchar* w11 [[buffer(15)]],
                        device const uchar* w12 [[buffer(16)]], device const uchar* w13 [[buffer(17)]],
                        device const uchar* w14 [[buffer(18)]], device const uchar* w15 [[buffer(19)]],
                        uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float4 tileWeights[1024];
  SHARED float4 tileX[576];
  SHARED float4 tileScales[32];
  SHARED uint rowNumbers[128];
  uint place = p.starts[group.z] + group.x * TILE_ROWS, end = p.starts[group.z + 1];
  if (place >= end) return;
  Product product = EXPERT_PRODUCT;
  uint2 rows = expertRows(p, slots, min(place + tid % TILE_ROWS, end - 1));
  if (tid < 128) rowNumbers[tid] = tid < TILE_ROWS ? rows.x : rows.y;
  uint count = min(uint(TILE_ROWS), end - place);
  Tile tile = {(threadgroup float*)tileWeights, tileX, (threadgroup float*)tileScales, rowNumbers, count};
  multiplyTile(product, tile, x, p.xStride, out, p.outStride, group.y, tid);
}
