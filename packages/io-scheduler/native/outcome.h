#pragma once
#include <cstdint>
#include <optional>

namespace io {

constexpr int kEndOfFile = -1;

struct Outcome {
  int64_t id;
  int error;  // 0, an errno or kEndOfFile.
  bool buffered;
  std::optional<uint32_t> checksum;
};

}  // namespace io
