// Makes memory behave like a drive of a given rate. JavaScript's timers are too coarse: a read lasts under 1 ms.
#pragma once
#include <algorithm>
#include <atomic>
#include <chrono>
#include <vector>

#include "outcome.h"
#include "read-range.h"

namespace io {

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
  PacedRead(const Range& range, Clock::time_point end);

  // Call once for each chunk. The last call waits for the reserved end, and returns the outcome of the whole.
  std::optional<Outcome> finish(size_t chunk, const Outcome& outcome);

  const std::vector<Range> chunks;

 private:
  const Clock::time_point end_;
  std::vector<Outcome> outcomes_;
  std::atomic<size_t> unfinished_;
};

}  // namespace io
