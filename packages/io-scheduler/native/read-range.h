// Reads any byte range of a file using only the aligned transfers that direct I/O allows.
#pragma once
#include <cstdint>
#include <functional>

#include "file-cache.h"

namespace io {

// A multiple of every common logical block size.
constexpr uint64_t kBlockBytes = 4096;

struct Range {
  uint64_t offset;
  uint64_t byteLength;
  uint8_t* into;
};

// Moves bounced bytes to their target. The caller supplies it because it knows whether the target still exists.
using Copy = std::function<void(uint8_t* to, const uint8_t* from, size_t byteLength)>;

// Whether the kernel writes straight to `range.into`.
bool isZeroCopy(const Range& range);

// Returns false if the file ends inside the range. Throws std::system_error.
bool readRange(const File& file, const Range& range, const Copy& copy);

}  // namespace io
