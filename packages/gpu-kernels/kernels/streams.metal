// Hyper-connections.
#include <metal_stdlib>
#include "math.h"
using namespace metal;

// As in the table of operations.
enum { MOST_STREAMS = 16 };

struct WeighStreamsArgs {
  uint streams, columns, iterations, xStride, logitsStride, outStride;
  float normEps, eps;
};

// Divides a line of a matrix by (its sum + eps).
inline void balance_line(threadgroup float* line, uint count, uint pitch, float eps) {
  float sum = 0.0f;
  for (uint i = 0; i < count; i++) sum += line[i * pitch];
  for (uint i = 0; i < count; i++) line[i * pitch] = precise::divide(line[i * pitch], sum + eps);
}

// A threadgroup takes a row. After the norm one SIMD-group goes on, with a lane for each row and column of C.
[[max_total_threads_per_threadgroup(256)]]
kernel void weigh_streams(constant WeighStreamsArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                          device const float* logits [[buffer(2)]], device const float* scale [[buffer(3)]],
                          device const float* base [[buffer(4)]], device float* out [[buffer(5)]],
                          uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[8];
  SHARED float m[MOST_STREAMS * (MOST_STREAMS + 2)];
  x += element_at(group.x, p.xStride, 0);
  logits += element_at(group.x, p.logitsStride, 0);
  out += element_at(group.x, p.outStride, 0);
  uint n = p.streams;
  float squares = 0.0f;
#pragma unroll 16
  for (uint c = tid; c < p.columns; c += 256) squares = fma(x[c], x[c], squares);
  float factor = inverse_rms(threadgroup_sum<256>(squares, parts, tid), p.columns, p.normEps);
  if (tid >= 32) return;
  for (uint c = tid; c < n * (n + 2); c += 32) m[c] = fma(logits[c] * factor, scale[min(c / n, 2u)], base[c]);
  simdgroup_barrier(mem_flags::mem_threadgroup);

  threadgroup float* carried = m + 2 * n;
  if (tid < n) {
    out[tid] = sigmoid(m[tid]) + p.eps;
    out[n + tid] = 2.0f * sigmoid(m[n + tid]);
    threadgroup float* line = carried + tid * n;
    float largest = -INFINITY;
    for (uint j = 0; j < n; j++) largest = max(largest, line[j]);
    for (uint j = 0; j < n; j++) line[j] = precise::exp(line[j] - largest);
    balance_line(line, n, 1, 0.0f);
    for (uint j = 0; j < n; j++) line[j] += p.eps;
  }
  for (uint turn = 0; turn < p.iterations; turn++) {
    if (tid < n && turn > 0) balance_line(carried + tid * n, n, 1, p.eps);
    simdgroup_barrier(mem_flags::mem_threadgroup);
    if (tid < n) balance_line(carried + tid, n, n, p.eps);
    simdgroup_barrier(mem_flags::mem_threadgroup);
  }
  for (uint c = tid; c < n * n; c += 32) out[2 * n + c] = carried[c];
}

struct MixStreamsArgs {
  uint count, width, streams, yStride, weightsStride, xStride;
};

// A thread has one column of all streams, and reads it before it writes.
[[max_total_threads_per_threadgroup(256)]]
kernel void mix_streams(constant MixStreamsArgs& p [[buffer(0)]], device const float* y [[buffer(1)]],
                        device const float* weights [[buffer(2)]], device float* x [[buffer(3)]],
                        uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  uint index = group.x * 256 + tid, row = index / p.width, c = index % p.width, n = p.streams;
  if (index >= p.count) return;
  x += element_at(row, p.xStride, c);
  weights += element_at(row, p.weightsStride, n);
  float added = y[element_at(row, p.yStride, c)], old[MOST_STREAMS];
#pragma unroll
  for (uint i = 0; i < MOST_STREAMS; i++) old[i] = i < n ? x[i * p.width] : 0.0f;
#pragma unroll 1
  for (uint j = 0; j < n; j++) {
    float sum = weights[j] * added;
#pragma unroll
    for (uint i = 0; i < MOST_STREAMS; i++) {
      if (i < n) sum = fma(weights[(i + 1) * n + j], old[i], sum);
    }
    x[j * p.width] = sum;
  }
}

struct GateStreamsArgs {
  uint streams, width, qStride, kStride, valueStride, keysStride, xStride;
  float eps;
};

// A threadgroup takes one stream of a row.
[[max_total_threads_per_threadgroup(256)]]
kernel void gate_streams(constant GateStreamsArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                         device const float* k [[buffer(2)]], device const float* value [[buffer(3)]],
                         device const float* key [[buffer(4)]], device float* x [[buffer(5)]],
                         uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
  SHARED float parts[8];
  uint row = group.x / p.streams, stream = group.x % p.streams;
  q += element_at(stream, p.qStride, 0);
  k += element_at(stream, p.kStride, 0);
  value += element_at(row, p.valueStride, 0);
  key += element_at(row, p.keysStride, stream * p.width);
  x += element_at(row, p.xStride, stream * p.width);
  float sum = 0.0f, xSquares = 0.0f, keySquares = 0.0f;
  for (uint c = tid; c < p.width; c += 256) {
    sum = fma(x[c] * q[c], key[c] * k[c], sum);
    xSquares = fma(x[c], x[c], xSquares);
    keySquares = fma(key[c], key[c], keySquares);
  }
  float d = precise::divide(threadgroup_sum<256>(sum, parts, tid), precise::sqrt(float(p.width)));
  d *= inverse_rms(threadgroup_sum<256>(xSquares, parts, tid), p.width, p.eps);
  d *= inverse_rms(threadgroup_sum<256>(keySquares, parts, tid), p.width, p.eps);
  float root = precise::sqrt(fabs(d) < 1e-6f ? 1e-6f : fabs(d)), gate = sigmoid(d < 0.0f ? -root : root);
  for (uint c = tid; c < p.width; c += 256) x[c] = fma(gate, value[c], x[c]);
}
