// Reads any byte range of a file using only the aligned transfers that direct I/O allows.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <functional>
#include <optional>
#include <system_error>

#include "file-cache.h"
#include "slab.h"

namespace io {

// A multiple of every common logical block size.
constexpr uint64_t kBlockBytes = 4096;

struct Range {
  uint64_t offset;
  uint64_t byteLength;
  uint8_t* into;
};

constexpr int kEndOfFile = -1;

struct Outcome {
  int64_t id;
  int error;  // 0, an errno or kEndOfFile.
  bool buffered;
  std::optional<uint32_t> checksum;
};

// Moves bounced bytes to their target. The caller supplies it because it knows whether the target still exists.
using Copy = std::function<void(uint8_t* to, const uint8_t* from, size_t byteLength)>;

// macOS refuses a transfer of 2^31 bytes, and Linux cuts it short.
constexpr uint64_t kMaxTransferBytes = 1 << 30;
constexpr uint64_t kBounceBytes = 2 << 20;

using Segments = std::array<iovec, 3>;

inline uint64_t alignDown(uint64_t offset) { return offset / kBlockBytes * kBlockBytes; }
inline uint64_t alignUp(uint64_t offset) { return alignDown(offset + kBlockBytes - 1); }

// One preadv for what remains of `segments` after their first `skipBytes`.
inline ssize_t transfer(const File& file, const Segments& segments, uint64_t skipBytes, uint64_t position) {
  Segments remaining;
  int count = 0;
  uint64_t roomBytes = kMaxTransferBytes;
  for (const iovec& segment : segments) {
    const uint64_t skipped = std::min<uint64_t>(skipBytes, segment.iov_len);
    const uint64_t taken = std::min<uint64_t>(roomBytes, segment.iov_len - skipped);
    if (taken > 0) remaining[count++] = {static_cast<uint8_t*>(segment.iov_base) + skipped, taken};
    skipBytes -= skipped;
    roomBytes -= taken;
  }
  return preadv(file.descriptor, remaining.data(), count, position);
}

inline bool endsAt(const File& file, uint64_t position) {
  struct stat status;
  return fstat(file.descriptor, &status) == 0 && static_cast<uint64_t>(status.st_size) <= position;
}

// Reads from `start` into `segments` until `end` is reached. They may be longer, and the file may end after `end`.
inline bool fill(const File& file, const Segments& segments, uint64_t start, uint64_t end) {
  uint64_t position = start;
  while (position < end) {
    // Asking again from a ragged end of file could fail with EINVAL, which would look like a refusal of direct I/O.
    if (file.direct && position % kBlockBytes != 0 && endsAt(file, position)) return false;
    const ssize_t bytesRead = transfer(file, segments, position - start, position);
    if (bytesRead == 0) return false;
    if (bytesRead > 0) {
      position += bytesRead;
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category());
    }
  }
#ifdef __linux__
  // Streamed bytes are not read again soon, and would push more useful pages out.
  if (!file.direct) posix_fadvise(file.descriptor, start, alignUp(end) - start, POSIX_FADV_DONTNEED);
#endif
  return true;
}

inline bool readInPlace(const File& file, const Range& range, const Copy& copy) {
  alignas(kBlockBytes) uint8_t head[kBlockBytes];
  alignas(kBlockBytes) uint8_t tail[kBlockBytes];
  const uint64_t end = range.offset + range.byteLength;
  const uint64_t headBytes = alignUp(range.offset) - range.offset;
  const uint64_t tailBytes = end - alignDown(end);
  const Segments segments{{{head, alignUp(headBytes)},
                           {range.into + headBytes, range.byteLength - headBytes - tailBytes},
                           {tail, alignUp(tailBytes)}}};
  if (!fill(file, segments, alignDown(range.offset), end)) return false;
  copy(range.into, head + kBlockBytes - headBytes, headBytes);
  copy(range.into + range.byteLength - tailBytes, tail, tailBytes);
  return true;
}

inline bool readBounced(const File& file, const Range& range, const Copy& copy) {
  thread_local const std::shared_ptr<Slab> bounce = Slab::allocate(kBounceBytes);
  const uint64_t end = range.offset + range.byteLength;
  for (uint64_t position = range.offset; position < end;) {
    const uint64_t start = alignDown(position);
    const uint64_t stop = std::min(end, start + kBounceBytes);
    if (!fill(file, {{{bounce->data(), alignUp(stop) - start}}}, start, stop)) return false;
    copy(range.into + (position - range.offset), bounce->data() + (position - start), stop - position);
    position = stop;
  }
  return true;
}

// Whether the kernel writes straight to `range.into`.
inline bool isZeroCopy(const Range& range) {
  const bool congruent = reinterpret_cast<uintptr_t>(range.into) % kBlockBytes == range.offset % kBlockBytes;
  return congruent && alignUp(range.offset) < alignDown(range.offset + range.byteLength);
}

// Returns false if the file ends inside the range. Throws std::system_error.
inline bool readRange(const File& file, const Range& range, const Copy& copy) {
  return isZeroCopy(range) ? readInPlace(file, range, copy) : readBounced(file, range, copy);
}

}  // namespace io
