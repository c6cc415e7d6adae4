// Scalar functions and sums that several kernels share.
#pragma once
#include <metal_stdlib>
using namespace metal;

inline float sigmoid(float x) { return precise::divide(1.0f, 1.0f + precise::exp(-x)); }

// A limit of 0 leaves x alone.
inline float soft_cap(float x, float limit) {
  return limit == 0.0f ? x : limit * precise::tanh(precise::divide(x, limit));
}

// Unlike `min`, it passes NaN on. A limit of 0 leaves x alone.
inline float at_most(float x, float limit) { return limit != 0.0f && x > limit ? limit : x; }

struct Activation {
  float gateCap, upCap, limit;
};

inline float activate(float gate, float up, Activation a) {
  float g = at_most(gate, a.limit), u = -at_most(-at_most(up, a.limit), a.limit);
  return soft_cap(g, a.gateCap) * sigmoid(g) * soft_cap(u, a.upCap);
}

inline float inverse_rms(float squares, uint width, float eps) {
  return precise::divide(1.0f, precise::sqrt(precise::divide(squares, float(width)) + eps));
}

// Every thread of a threadgroup of THREADS calls this and gets the same sum. `parts` holds THREADS / 32 floats, and may
// be used again at once.
template <uint THREADS>
inline float threadgroup_sum(float value, threadgroup float* parts, uint tid) {
  float sum = simd_sum(value);
  if (THREADS == 32) return sum;
  if (tid % 32 == 0) parts[tid / 32] = sum;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  sum = parts[0];
  for (uint i = 1; i < THREADS / 32; i++) sum += parts[i];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return sum;
}

template <uint THREADS>
inline float threadgroup_max(float value, threadgroup float* parts, uint tid) {
  float largest = simd_max(value);
  if (tid % 32 == 0) parts[tid / 32] = largest;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  for (uint i = 0; i < THREADS / 32; i++) largest = max(largest, parts[i]);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return largest;
}

// An element's index in a tensor, which may lie more than 4 GiB from the first.
inline ulong element_at(uint row, uint stride, uint column) { return ulong(row) * stride + column; }
