// checkOp has already explained any mistake to the user. The checks here repeat only what memory safety rests on.
// Shapes need none: readCommand makes them all from the same few sizes.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#include "commands.h"

namespace k3 {

struct Buffer {
  uint8_t* data;
  size_t bytes;
};

inline void expect(bool holds, const char* what) {
  if (!holds) throw std::range_error(std::string("Expected ") + what + " in an encoded operation.");
}

// Sizes are added and multiplied as doubles, which cannot wrap around and are exact below this bound.
inline size_t whole(double value) {
  expect(value >= 0 && value < 0x1p53 && value == double(size_t(value)), "a whole number");
  return size_t(value);
}

class Reader {
 public:
  Reader(const double* words, size_t count, const std::vector<Buffer>& buffers)
      : next_(words), end_(words + count), buffers_(buffers) {}

  bool done() const { return next_ == end_; }
  double size() { return double(whole(word())); }
  float number() { return float(word()); }
  bool flag() { return word() != 0; }
  size_t choice(size_t count) { return within(size(), 0, count - 1); }

  size_t within(double value, double least, double most = 0x1p53) const {
    expect(value >= least && value <= most, "a number in its range");
    return whole(value);
  }

  std::vector<size_t> indices(double below) {
    std::vector<size_t> list;
    for (size_t left = whole(word()); left > 0; left--) list.push_back(within(size(), 0, below - 1));
    return list;
  }

  Tensor tensor(double rows, double columns) { return strided(rows, columns, size()); }
  Tensor optional(double rows, double columns) { return flag() ? tensor(rows, columns) : Tensor{}; }
  Tensor array(double rows, double columns) { return strided(rows, columns, columns); }

  Weights weights(double rows, double columns, std::initializer_list<Format> formats = {}) {
    Weights weights{};
    weights.format = Format(choice(std::size(kLayouts)));
    weights.rows = within(rows, 1);
    weights.columns = within(columns, 1);
    expect(formats.size() == 0 || std::count(formats.begin(), formats.end(), weights.format), "another format");
    expect(weights.columns % kBlockColumns == 0, "whole blocks of weights");
    const Layout& layout = kLayouts[size_t(weights.format)];
    weights.rowBytes = valueBytes(weights.format, weights.columns);
    weights.rowScaleBytes = ((weights.columns - 1) / layout.blockColumns + 1) * layout.scaleBytes;
    weights.blockRows = layout.blockRows;
    weights.values = address(rows * weights.rowBytes, 1);
    const double scaleRows = (weights.rows - 1) / layout.blockRows + 1;
    if (layout.scaleBytes > 0) weights.scales = address(scaleRows * weights.rowScaleBytes, 1);
    return weights;
  }

 private:
  double word() {
    expect(!done(), "more words");
    return *next_++;
  }

  Tensor strided(double rows, double columns, double stride) {
    expect(columns > 0 && stride >= columns, "a stride that covers the columns");
    const double span = rows == 0 ? 0 : (rows - 1) * stride + columns;
    auto* data = reinterpret_cast<float*>(address(span * sizeof(float), alignof(float)));
    return {data, whole(rows), whole(columns), whole(stride)};
  }

  uint8_t* address(double bytes, size_t alignmentBytes) {
    const size_t index = whole(word()), offset = whole(word());
    expect(index < buffers_.size() && offset + whole(bytes) <= buffers_[index].bytes, "an operand inside its memory");
    uint8_t* data = buffers_[index].data + offset;
    expect(bytes == 0 || reinterpret_cast<uintptr_t>(data) % alignmentBytes == 0, "an aligned operand");
    return data;
  }

  const double* next_;
  const double* end_;
  const std::vector<Buffer>& buffers_;
};

// Reads what encoder.ts wrote. It throws std::range_error unless the commands keep the kernels inside `buffers`.
inline std::vector<Command> decode(const double* words, size_t wordCount, const std::vector<Buffer>& buffers) {
  Reader read(words, wordCount, buffers);
  std::vector<Command> commands;
  while (!read.done()) commands.push_back(readCommand(read));
  return commands;
}

}  // namespace k3
