// Makes memory behave like a drive of a given rate. JavaScript's timers are too coarse: a read lasts under 1 ms.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <vector>

#include "crc32c.h"
#include "read-range.h"

namespace io {

// Small enough to be in the core's own cache still when it is copied.
constexpr uint64_t kChunkBytes = 512 << 10;
// A sleep ends about this late.
constexpr std::chrono::microseconds kSpinTime(120);

// Cuts fall on the file's blocks, where they cost no bounce. An empty range has one chunk, and so an outcome.
inline std::vector<Range> chunksOf(const Range& range) {
  std::vector<Range> chunks;
  uint64_t done = 0;
  do {
    const uint64_t offset = range.offset + done;
    const uint64_t byteLength = std::min(range.byteLength - done, kChunkBytes - offset % kBlockBytes);
    chunks.push_back({offset, byteLength, range.into + done});
    done += byteLength;
  } while (done < range.byteLength);
  return chunks;
}

using Clock = std::chrono::steady_clock;

// A drive that serves one read after the other.
class Timeline {
 public:
  explicit Timeline(double bytesPerSecond) : bytesPerSecond_(bytesPerSecond) {}

  // When a read that arrives `now` will end. Time that the drive spent idle is lost.
  Clock::time_point reserve(Clock::time_point now, uint64_t byteLength) {
    const std::chrono::duration<double> length(byteLength / bytesPerSecond_);
    return freeAt_ = std::max(now, freeAt_) + std::chrono::ceil<Clock::duration>(length);
  }

 private:
  double bytesPerSecond_;
  Clock::time_point freeAt_;
};

// One thread copies more slowly than a fast drive reads, so several share a read.
class PacedRead {
 public:
  PacedRead(const Range& range, Clock::time_point end)
      : chunks(chunksOf(range)), end(end), outcomes_(chunks.size()), unfinished_(chunks.size()) {}

  // Call once for each chunk. The last call returns the outcome of the whole.
  std::optional<Outcome> finish(size_t chunk, const Outcome& outcome) {
    outcomes_[chunk] = outcome;
    if (--unfinished_ > 0) return std::nullopt;

    Outcome whole = outcomes_[0];
    for (size_t i = 1; i < chunks.size() && whole.error == 0; ++i) {
      const std::optional<uint32_t> before = whole.checksum;
      whole = outcomes_[i];
      if (before && whole.checksum) whole.checksum = crc32cCombine(*before, *whole.checksum, chunks[i].byteLength);
    }
    return whole;
  }

  const std::vector<Range> chunks;
  const Clock::time_point end;

 private:
  std::vector<Outcome> outcomes_;
  std::atomic<size_t> unfinished_;
};

}  // namespace io
