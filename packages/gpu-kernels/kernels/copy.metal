// Copying and clearing. They move integers, so that every bit pattern survives.
#include <metal_stdlib>
#include "math.h"
using namespace metal;

// Counted in the kernel's items: words, or quads of words.
struct CopyArgs {
  uint count, columns, xStride, outStride;
};

// A threadgroup moves 1024 items. Each thread has four loads in flight before its first store.
template <typename Item>
inline void copy_items(constant CopyArgs& p, device const Item* x, device Item* out, uint first) {
  Item items[4];
#pragma unroll
  for (uint n = 0; n < 4; n++) {
    uint i = min(first + n * 256, p.count - 1);
    items[n] = x[element_at(i / p.columns, p.xStride, i % p.columns)];
  }
#pragma unroll
  for (uint n = 0; n < 4; n++) {
    uint i = first + n * 256;
    if (i < p.count) out[element_at(i / p.columns, p.outStride, i % p.columns)] = items[n];
  }
}

[[max_total_threads_per_threadgroup(256)]]
kernel void copy_words(constant CopyArgs& p [[buffer(0)]], device const uint* x [[buffer(1)]],
                       device uint* out [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                       uint tid [[thread_index_in_threadgroup]]) {
  copy_items<uint>(p, x, out, group.x * 1024 + tid);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void copy_quads(constant CopyArgs& p [[buffer(0)]], device const uint4* x [[buffer(1)]],
                       device uint4* out [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                       uint tid [[thread_index_in_threadgroup]]) {
  copy_items<uint4>(p, x, out, group.x * 1024 + tid);
}

struct ZeroArgs {
  uint count, columns, outStride;
};

[[max_total_threads_per_threadgroup(256)]]
kernel void zero_words(constant ZeroArgs& p [[buffer(0)]], device uint* out [[buffer(1)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
#pragma unroll
  for (uint n = 0; n < 4; n++) {
    uint i = group.x * 1024 + n * 256 + tid;
    if (i < p.count) out[element_at(i / p.columns, p.outStride, i % p.columns)] = 0;
  }
}

struct AlignArgs {
  uint words, firstByte;
};

// Moves bytes that start anywhere to whole words, for weights that a checkpoint has not aligned.
[[max_total_threads_per_threadgroup(256)]]
kernel void align_bytes(constant AlignArgs& p [[buffer(0)]], device const uchar* x [[buffer(1)]],
                        device uint* out [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                        uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid;
  if (i >= p.words) return;
  x += element_at(i, 4, p.firstByte);
  out[i] = uint(x[0]) | uint(x[1]) << 8 | uint(x[2]) << 16 | uint(x[3]) << 24;
}
