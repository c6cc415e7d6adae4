// The operands of the contract (backend.ts in @k3-engine/kernels), resolved to pointers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace k3 {

struct Tensor {
  float* data;
  size_t rows, columns, stride;
  float* row(size_t index) const { return data + index * stride; }
};

enum class Format;

// Values of so many bits, and a scale for each block. A format without scales has 0 bytes of them.
struct Layout {
  size_t bits, blockRows, blockColumns, scaleBytes;
};

// Every matrix has a multiple of this many columns.
constexpr size_t kBlockColumns = 32;

struct Weights {
  Format format;
  size_t rows, columns;
  uint8_t* values;
  uint8_t* scales;
  // Of one row of values, and of the row of scales that `blockRows` of them share.
  size_t rowBytes, rowScaleBytes, blockRows;
  // The rows of the first block that lie before `values`.
  size_t skippedRows;

  Weights slice(size_t firstRow, size_t count) const {
    Weights part = *this;
    part.rows = count;
    part.values += firstRow * rowBytes;
    part.scales += (skippedRows + firstRow) / blockRows * rowScaleBytes;
    part.skippedRows = (skippedRows + firstRow) % blockRows;
    return part;
  }
};

}  // namespace k3
