#pragma once

#include "commands.h"

namespace k3 {

struct Buffer {
  uint8_t* data;
  size_t bytes;
};

// Reads what encoder.ts wrote. It throws std::range_error unless the commands keep the kernels inside `buffers`.
std::vector<Command> decode(const double* words, size_t wordCount, const std::vector<Buffer>& buffers);

}  // namespace k3
