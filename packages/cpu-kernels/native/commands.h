// The contract's operations (ops.ts in @k3-engine/kernels) with their operands resolved to pointers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

namespace k3 {

struct Tensor {
  float* data;
  size_t rows, columns, stride;
  float* row(size_t index) const { return data + index * stride; }
};

// In the order of FORMATS in encoder.ts.
enum class Format { kF32, kBf16, kInt8, kMxfp4 };

constexpr size_t kBlockColumns = 32;

constexpr size_t valueBytes(Format format, size_t columns) {
  switch (format) {
    case Format::kF32:
      return columns * 4;
    case Format::kBf16:
      return columns * 2;
    case Format::kInt8:
      return columns;
    default:
      return columns / 2;
  }
}

struct Weights {
  Format format;
  size_t rows, columns;
  uint8_t* values;
  uint8_t* scales;

  size_t rowBytes() const { return valueBytes(format, columns); }
  size_t rowScaleBytes() const {
    return format == Format::kInt8 ? sizeof(float) : format == Format::kMxfp4 ? columns / kBlockColumns : 0;
  }
  Weights slice(size_t firstRow, size_t count) const {
    return {format, count, columns, values + firstRow * rowBytes(), scales + firstRow * rowScaleBytes()};
  }
};

struct Activation {
  float gateCap, upCap;
};

// Reads and writes are copies too: the host array is just another buffer.
struct Copy {
  Tensor x, out;
};
struct Zero {
  Tensor out;
};
struct Add {
  Tensor x, y, out;
  float scale;
};
struct SigmoidGate {
  Tensor x, gate, out;
};
struct Glu {
  Tensor gate, up, out;
  Activation activation;
};
struct Rotate {
  Tensor x, turns, out;
};
struct RmsNorm {
  Tensor x, weight, out;
  float eps;
};
struct Mix {
  Tensor x, norm, projection, out;
  float eps;
};
struct Quantize {
  Weights weights, out;
};
struct Linear {
  Tensor x, out;
  Weights weights;
  bool exact;
};
struct Route {
  Tensor logits, ids, weights;
  Tensor bias;  // No rows if there is none.
  bool softmax, renormalize;
  float scale;
};
struct Expert {
  Tensor x, out;
  Weights gate, up, down;
  Activation activation;
  bool exact;
  std::vector<size_t> slots;
};
struct Combine {
  Tensor slots, weights, out;
};
struct Convolve {
  Tensor x, taps, history, out;
  size_t commitRows;
};
struct DeltaRule {
  Tensor q, k, v, forget, forgetBias, beta, aLog, state, out;
  float lowerBound;
  size_t commitRows;
};
struct HeadProjection {
  Tensor x, out;
  Weights weights;
  size_t heads, keyRows;
};
struct AbsorbKeys : HeadProjection {};
struct ExpandValues : HeadProjection {};
struct Attend {
  Tensor q, keys, values, out;
  size_t heads, kvHeads;
  float scale;
};

// A command's code is its place here, and in CODES in encoder.ts.
using Command = std::variant<Copy, Zero, Add, SigmoidGate, Glu, RmsNorm, Mix, Quantize, Linear, Route, Expert, Combine,
                             Convolve, DeltaRule, AbsorbKeys, ExpandValues, Attend, Rotate>;

struct Buffer {
  uint8_t* data;
  size_t bytes;
};

// Reads what encoder.ts wrote. It throws std::range_error unless the commands keep the kernels inside `buffers`.
std::vector<Command> decode(const double* words, size_t wordCount, const std::vector<Buffer>& buffers);

}  // namespace k3
