// Norms and attention residuals. A threadgroup sums one vector; its size depends on the vector's width alone.
#include <metal_stdlib>
#include "math.h"
using namespace metal;

// A thread's next BATCH elements, or 0 past the end. Loading them before any use puts them all in flight at once.
template <uint THREADS, uint BATCH>
inline void load_batch(device const float* from, uint first, uint width, thread float* into) {
#pragma unroll
  for (uint n = 0; n < BATCH; n++) into[n] = first + n * THREADS < width ? from[first + n * THREADS] : 0.0f;
}

struct RmsNormArgs {
  uint width, runsPerRow, xStride, outStride;
  float eps;
};

template <uint THREADS, uint BATCH>
inline void normalize_run(constant RmsNormArgs& p, device const float* x, device const float* weight,
                          device float* out, threadgroup float* parts, uint run, uint tid) {
  x += element_at(run / p.runsPerRow, p.xStride, run % p.runsPerRow * p.width);
  out += element_at(run / p.runsPerRow, p.outStride, run % p.runsPerRow * p.width);
  float values[BATCH], weights[BATCH];
  float squares = 0.0f;
  for (uint first = tid; first < p.width; first += THREADS * BATCH) {
    load_batch<THREADS, BATCH>(x, first, p.width, values);
#pragma unroll
    for (uint n = 0; n < BATCH; n++) squares = fma(values[n], values[n], squares);
  }
  float scale = inverse_rms(threadgroup_sum<THREADS>(squares, parts, tid), p.width, p.eps);
  for (uint first = tid; first < p.width; first += THREADS * BATCH) {
    load_batch<THREADS, BATCH>(x, first, p.width, values);
    load_batch<THREADS, BATCH>(weight, first, p.width, weights);
#pragma unroll
    for (uint n = 0; n < BATCH; n++) {
      if (first + n * THREADS < p.width) out[first + n * THREADS] = weights[n] * (values[n] * scale);
    }
  }
}

[[max_total_threads_per_threadgroup(32)]]
kernel void rms_norm_narrow(constant RmsNormArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                            device const float* weight [[buffer(2)]], device float* out [[buffer(3)]],
                            uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[1];
  normalize_run<32, 8>(p, x, weight, out, parts, group.x, tid);
}

[[max_total_threads_per_threadgroup(512)]]
kernel void rms_norm_wide(constant RmsNormArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                          device const float* weight [[buffer(2)]], device float* out [[buffer(3)]],
                          uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[16];
  normalize_run<512, 16>(p, x, weight, out, parts, group.x, tid);
}

struct LayerNormArgs {
  uint width, runsPerRow, xStride, outStride, biased;
  float eps;
};

[[max_total_threads_per_threadgroup(128)]]
kernel void layer_norm(constant LayerNormArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                       device const float* weight [[buffer(2)]], device const float* bias [[buffer(3)]],
                       device float* out [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                       uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[4];
  x += element_at(group.x / p.runsPerRow, p.xStride, group.x % p.runsPerRow * p.width);
  out += element_at(group.x / p.runsPerRow, p.outStride, group.x % p.runsPerRow * p.width);
  float sum = 0.0f, squares = 0.0f;
#pragma unroll 8
  for (uint c = tid; c < p.width; c += 128) sum += x[c];
  float mean = precise::divide(threadgroup_sum<128>(sum, parts, tid), float(p.width));
  for (uint c = tid; c < p.width; c += 128) squares = fma(x[c] - mean, x[c] - mean, squares);
  float scale = inverse_rms(threadgroup_sum<128>(squares, parts, tid), p.width, p.eps);
  for (uint c = tid; c < p.width; c += 128) out[c] = fma((x[c] - mean) * scale, weight[c], p.biased != 0 ? bias[c] : 0.0f);
}

struct MixScoresArgs {
  uint width, vectorsPerRow, xStride;
  float eps;
};

template <uint THREADS, uint BATCH>
inline void score_vector(constant MixScoresArgs& p, device const float* x, device const float* norm,
                         device const float* projection, device float* scores, threadgroup float* parts, uint index,
                         uint tid) {
  x += element_at(index / p.vectorsPerRow, p.xStride, index % p.vectorsPerRow * p.width);
  float squares = 0.0f, product = 0.0f;
  for (uint first = tid; first < p.width; first += THREADS * BATCH) {
    float values[BATCH], norms[BATCH], projections[BATCH];
    load_batch<THREADS, BATCH>(x, first, p.width, values);
    load_batch<THREADS, BATCH>(norm, first, p.width, norms);
    load_batch<THREADS, BATCH>(projection, first, p.width, projections);
#pragma unroll
    for (uint n = 0; n < BATCH; n++) {
      squares = fma(values[n], values[n], squares);
      product = fma(values[n], norms[n] * projections[n], product);
    }
  }
  squares = threadgroup_sum<THREADS>(squares, parts, tid);
  product = threadgroup_sum<THREADS>(product, parts, tid);
  if (tid == 0) scores[index] = product * inverse_rms(squares, p.width, p.eps);
}

[[max_total_threads_per_threadgroup(32)]]
kernel void mix_scores_narrow(constant MixScoresArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                              device const float* norm [[buffer(2)]], device const float* projection [[buffer(3)]],
                              device float* scores [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                              uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[1];
  score_vector<32, 8>(p, x, norm, projection, scores, parts, group.x, tid);
}

[[max_total_threads_per_threadgroup(512)]]
kernel void mix_scores_wide(constant MixScoresArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                            device const float* norm [[buffer(2)]], device const float* projection [[buffer(3)]],
                            device float* scores [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                            uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[16];
  score_vector<512, 8>(p, x, norm, projection, scores, parts, group.x, tid);
}

struct MixArgs {
  uint count, width, vectorsPerRow, xStride, outStride;
};

// One thread for each output. Repeating the small softmax in every thread costs less than a dispatch of its own.
[[max_total_threads_per_threadgroup(256)]]
kernel void mix_vectors(constant MixArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                        device const float* scores [[buffer(2)]], device float* out [[buffer(3)]],
                        uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint i = group.x * 256 + tid, row = i / p.width, c = i % p.width;
  if (i >= p.count) return;
  x += element_at(row, p.xStride, c);
  scores += element_at(row, p.vectorsPerRow, 0);
  float largest = -INFINITY, total = 0.0f, sum = 0.0f;
  for (uint v = 0; v < p.vectorsPerRow; v++) largest = max(largest, scores[v]);
#pragma unroll 4
  for (uint v = 0; v < p.vectorsPerRow; v++) {
    float power = precise::exp(scores[v] - largest);
    total += power;
    sum = fma(power, x[v * p.width], sum);
  }
  out[element_at(row, p.outStride, c)] = precise::divide(sum, total);
}
