// Operations with one thread for each of `count` outputs. A thread reads what it overwrites, so they work in place.
#include <metal_stdlib>
#include "math.h"
using namespace metal;

struct PairwiseArgs {
  uint count, columns, xStride, yStride, outStride;
  // The scale of a sum, or an activation.
  float factors[3];
};

[[max_total_threads_per_threadgroup(256)]]
kernel void add_scaled(constant PairwiseArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                       device const float* y [[buffer(2)]], device float* out [[buffer(3)]],
                       uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.columns, c = i % p.columns;
  if (i >= p.count) return;
  out[element_at(row, p.outStride, c)] =
      fma(p.factors[0], y[element_at(row, p.yStride, c)], x[element_at(row, p.xStride, c)]);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void sigmoid_gate(constant PairwiseArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                         device const float* gate [[buffer(2)]], device float* out [[buffer(3)]],
                         uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.columns, c = i % p.columns;
  if (i >= p.count) return;
  out[element_at(row, p.outStride, c)] =
      x[element_at(row, p.xStride, c)] * sigmoid(gate[element_at(row, p.yStride, c)]);
}

[[max_total_threads_per_threadgroup(256)]]
kernel void glu(constant PairwiseArgs& p [[buffer(0)]], device const float* gate [[buffer(1)]],
                device const float* up [[buffer(2)]], device float* out [[buffer(3)]],
                uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.columns, c = i % p.columns;
  if (i >= p.count) return;
  Activation activation = {p.factors[0], p.factors[1], p.factors[2]};
  out[element_at(row, p.outStride, c)] =
      activate(gate[element_at(row, p.xStride, c)], up[element_at(row, p.yStride, c)], activation);
}

struct BiasArgs {
  uint count, columns, xStride, biasRows, biasStride, hasIds, idsStride, outStride;
};

[[max_total_threads_per_threadgroup(256)]]
kernel void add_bias(constant BiasArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                     device const float* bias [[buffer(2)]], device const float* ids [[buffer(3)]],
                     device float* out [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                     uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.columns, c = i % p.columns;
  if (i >= p.count) return;
  float id = p.hasIds != 0 ? ids[element_at(row, p.idsStride, 0)] : 0.0f;
  float added = id >= 0.0f && id < float(p.biasRows) ? bias[element_at(uint(id), p.biasStride, c)] : 0.0f;
  out[element_at(row, p.outStride, c)] = x[element_at(row, p.xStride, c)] + added;
}

// The hidden values of a biased expert. Neither tensor has gaps between its rows.
struct PairsArgs {
  uint count, columns;
  float limit, alpha;
};

[[max_total_threads_per_threadgroup(256)]]
kernel void activate_pairs(constant PairsArgs& p [[buffer(0)]], device const float* pairs [[buffer(1)]],
                           device const float* bias [[buffer(2)]], device float* out [[buffer(3)]],
                           uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, c = i % p.columns;
  if (i >= p.count) return;
  float g = at_most(pairs[2 * i] + bias[2 * c], p.limit);
  float u = -at_most(-at_most(pairs[2 * i + 1] + bias[2 * c + 1], p.limit), p.limit);
  out[i] = (u + 1.0f) * g * sigmoid(p.alpha * g);
}

struct GeluArgs {
  uint count, columns, xStride, outStride, isTanh;
};

// The normal distribution's Φ, by formula 7.1.26 of Abramowitz and Stegun, which is within 1e-7.
inline float normal_cdf(float x) {
  float t = precise::divide(1.0f, fma(fabs(x), 0.231641888f, 1.0f));
  float series = fma(fma(fma(fma(1.061405429f, t, -1.453152027f), t, 1.421413741f), t, -0.284496736f), t, 0.254829592f);
  float tail = 0.5f * t * series * precise::exp(-0.5f * x * x);
  return x < 0.0f ? tail : 1.0f - tail;
}

[[max_total_threads_per_threadgroup(256)]]
kernel void gelu(constant GeluArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                 device float* out [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                 uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.columns, c = i % p.columns;
  if (i >= p.count) return;
  float u = x[element_at(row, p.xStride, c)];
  // (1 + tanh(y)) / 2 = σ(2y)
  float share = p.isTanh != 0 ? sigmoid(u * fma(u * u, 0.0713548163f, 1.59576912f)) : normal_cdf(u);
  out[element_at(row, p.outStride, c)] = u * share;
}

// Here an output is a pair, and it is turned in place.
struct RotateArgs {
  uint count, rowPairs, headPairs, headWidth, before, adjacent, xStride, tableStride;
};

[[max_total_threads_per_threadgroup(256)]]
kernel void rotate_pairs(constant RotateArgs& p [[buffer(0)]], device const float* table [[buffer(1)]],
                         device float* x [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
                         uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.rowPairs, pair = i % p.headPairs;
  if (i >= p.count) return;
  uint first = p.adjacent != 0 ? 2 * pair : pair, gap = p.adjacent != 0 ? 1 : p.headPairs;
  x += element_at(row, p.xStride, i % p.rowPairs / p.headPairs * p.headWidth + p.before + first);
  table += element_at(row, p.tableStride, pair);
  float a = x[0], b = x[gap], cosine = table[0], sine = table[p.headPairs];
  x[0] = fma(a, cosine, -(b * sine));
  x[gap] = fma(b, cosine, a * sine);
}

struct CombineArgs {
  uint count, columns, slotsPerRow, slotsStride, weightsStride, outStride;
};

[[max_total_threads_per_threadgroup(256)]]
kernel void combine_slots(constant CombineArgs& p [[buffer(0)]], device const float* slots [[buffer(1)]],
                          device const float* weights [[buffer(2)]], device float* out [[buffer(3)]],
                          uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.columns, c = i % p.columns;
  if (i >= p.count) return;
  slots += element_at(row * p.slotsPerRow, p.slotsStride, c);
  weights += element_at(row, p.weightsStride, 0);
  float sum = 0.0f;
#pragma unroll 8
  for (uint j = 0; j < p.slotsPerRow; j++) sum = fma(weights[j], slots[element_at(j, p.slotsStride, 0)], sum);
  out[element_at(row, p.outStride, c)] = sum;
}
