// The two operations that carry a state from row to row: the short convolution and the delta rule.
#include <metal_stdlib>
#include "math.h"
using namespace metal;

struct ConvolveArgs {
  uint rows, columns, taps, commitRows, rowsPerThread, xStride, tapsStride, historyStride, outStride;
};

// Row t of the history followed by x.
inline float convolve_input(constant ConvolveArgs& p, device const float* history, device const float* x, uint t) {
  return t < p.taps - 1 ? history[element_at(t, p.historyStride, 0)] : x[element_at(t - (p.taps - 1), p.xStride, 0)];
}

// A thread takes one channel of at least taps - 1 rows. So only a channel's first thread reads the history, and it
// can advance the history too.
[[max_total_threads_per_threadgroup(128)]]
kernel void convolve_rows(constant ConvolveArgs& p [[buffer(0)]], device const float* x [[buffer(1)]],
                          device const float* taps [[buffer(2)]], device float* history [[buffer(3)]],
                          device float* out [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
                          uint tid [[thread_index_in_threadgroup]]) {
  uint c = group.x * 128 + tid, first = group.y * p.rowsPerThread;
  if (c >= p.columns) return;
  taps += element_at(c, p.tapsStride, 0);
  for (uint t = first; t < min(first + p.rowsPerThread, p.rows); t++) {
    float sum = 0.0f;
#pragma unroll 4
    for (uint j = 0; j < p.taps; j++) sum = fma(taps[j], convolve_input(p, history + c, x + c, t + j), sum);
    out[element_at(t, p.outStride, c)] = sum * sigmoid(sum);
  }
  if (first != 0 || p.commitRows == 0) return;
  for (uint t = 0; t < p.taps - 1; t++) {
    history[element_at(t, p.historyStride, c)] = convolve_input(p, history + c, x + c, t + p.commitRows);
  }
}

struct DeltaPrepareArgs {
  uint heads, width, paddedWidth, qStride, kStride, forgetStride;
  float lowerBound;
};

inline float delta_decay(float forget, float rate, float lowerBound) {
  if (lowerBound != 0.0f) return precise::exp(lowerBound * sigmoid(rate * forget));
  float softplus = max(forget, 0.0f) + precise::log(1.0f + precise::exp(-fabs(forget)));
  return precise::exp(-rate * softplus);
}

// All that does not depend on the state, for one row and head: the decays, the unit key and the scaled query, each
// padded with zeros.
[[max_total_threads_per_threadgroup(32)]]
kernel void delta_prepare(constant DeltaPrepareArgs& p [[buffer(0)]], device const float* q [[buffer(1)]],
                          device const float* k [[buffer(2)]], device const float* forget [[buffer(3)]],
                          device const float* forgetBias [[buffer(4)]], device const float* aLog [[buffer(5)]],
                          device float* steps [[buffer(6)]], uint3 group [[threadgroup_position_in_grid]],
                          uint tid [[thread_index_in_threadgroup]]) {
  uint row = group.x / p.heads, head = group.x % p.heads;
  q += element_at(row, p.qStride, head * p.width);
  k += element_at(row, p.kStride, head * p.width);
  forget += element_at(row, p.forgetStride, head * p.width);
  forgetBias += head * p.width;
  steps += element_at(group.x, 3 * p.paddedWidth, 0);

  float rate = precise::exp(aLog[head]), qSquares = 0.0f, kSquares = 0.0f;
#pragma unroll 4
  for (uint i = tid; i < p.width; i += 32) {
    qSquares = fma(q[i], q[i], qSquares);
    kSquares = fma(k[i], k[i], kSquares);
  }
  float qScale = precise::divide(1.0f, precise::sqrt((simd_sum(qSquares) + 1e-6f) * float(p.width)));
  float kScale = precise::divide(1.0f, precise::sqrt(simd_sum(kSquares) + 1e-6f));
  for (uint first = tid; first < p.paddedWidth; first += 128) {
    float forgets[4];
#pragma unroll
    for (uint n = 0; n < 4; n++) {
      uint i = min(first + n * 32, p.width - 1);
      forgets[n] = forget[i] + forgetBias[i];
    }
#pragma unroll
    for (uint n = 0; n < 4; n++) {
      uint i = first + n * 32;
      if (i >= p.paddedWidth) continue;
      float key = i < p.width ? k[i] * kScale : 0.0f, query = i < p.width ? q[i] * qScale : 0.0f;
      steps[i] = i < p.width ? delta_decay(forgets[n], rate, p.lowerBound) : 0.0f;
      steps[p.paddedWidth + i] = key;
      steps[2 * p.paddedWidth + i] = query;
    }
  }
}

struct DeltaRuleArgs {
  // The state goes to `saved` after `saveRows` rows, unless that is 0.
  uint rows, saveRows, heads, width, lanes, vStride, betaStride, stateStride, savedStride, outStride;
};

// Adds up a column's partial sums, which lie in `lanes` neighbouring threads.
inline float delta_column_sum(thread const float* sums, uint lanes) {
  float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (uint mask = 1; mask < lanes; mask *= 2) sum += simd_shuffle_xor(sum, ushort(mask));
  return sum;
}

// The columns of a head's state do not affect each other. Each stays in the registers of `lanes` threads, as eight
// quads of keys a thread, through all the rows.
[[max_total_threads_per_threadgroup(64)]]
kernel void delta_rule(constant DeltaRuleArgs& p [[buffer(0)]], device const float4* steps [[buffer(1)]],
                       device const float* v [[buffer(2)]], device const float* beta [[buffer(3)]],
                       device const float* state [[buffer(4)]], device float* saved [[buffer(5)]],
                       device float* out [[buffer(6)]], uint3 group [[threadgroup_position_in_grid]],
                       uint tid [[thread_index_in_threadgroup]]) {
  uint head = group.y, lane = tid % p.lanes, column = (group.x * 64 + tid) / p.lanes;
  // Threads past the last column still take part in the shuffles.
  bool inside = column < p.width;
  column = min(column, p.width - 1);
  state += element_at(head * p.width, p.stateStride, column);
  saved += element_at(head * p.width, p.savedStride, column);

  float cells[32];
#pragma unroll
  for (uint n = 0; n < 32; n++) {
    uint i = (n / 4 * p.lanes + lane) * 4 + n % 4;
    cells[n] = inside && i < p.width ? state[element_at(i, p.stateStride, 0)] : 0.0f;
  }
  for (uint t = 0; t < p.rows; t++) {
    device const float4* own = steps + element_at(t * p.heads + head, 24 * p.lanes, lane);
    float value = v[element_at(t, p.vStride, head * p.width + column)];
    float strength = beta[element_at(t, p.betaStride, head)];
    float4 keys[8];
    float recalled[4] = {0.0f, 0.0f, 0.0f, 0.0f}, result[4] = {0.0f, 0.0f, 0.0f, 0.0f};
#pragma unroll
    for (uint n = 0; n < 8; n++) {
      float4 decay = own[n * p.lanes];
      keys[n] = own[(8 + n) * p.lanes];
#pragma unroll
      for (uint c = 0; c < 4; c++) {
        cells[n * 4 + c] *= decay[c];
        recalled[c] = fma(keys[n][c], cells[n * 4 + c], recalled[c]);
      }
    }
    float update = sigmoid(strength) * (value - delta_column_sum(recalled, p.lanes));
#pragma unroll
    for (uint n = 0; n < 8; n++) {
      float4 query = own[(16 + n) * p.lanes];
#pragma unroll
      for (uint c = 0; c < 4; c++) {
        cells[n * 4 + c] = fma(keys[n][c], update, cells[n * 4 + c]);
        result[c] = fma(query[c], cells[n * 4 + c], result[c]);
      }
    }
    float sum = delta_column_sum(result, p.lanes);
    if (inside && lane == 0) out[element_at(t, p.outStride, head * p.width + column)] = sum;
    if (t + 1 != p.saveRows) continue;
    // The shuffle changes nothing. It keeps a compiler from holding these 32 addresses in registers through all the rows.
    uint sameLane = simd_shuffle(lane, ushort(tid % 32));
#pragma unroll
    for (uint n = 0; n < 32; n++) {
      uint i = (n / 4 * p.lanes + sameLane) * 4 + n % 4;
      if (inside && i < p.width) saved[element_at(i, p.savedStride, 0)] = cells[n];
    }
  }
}
