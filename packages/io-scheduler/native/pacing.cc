#include "pacing.h"

#include <thread>

#include "crc32c.h"

namespace io {
namespace {

// Small enough to be in the core's own cache still when it is copied.
constexpr uint64_t kChunkBytes = 512 << 10;
// A sleep ends about this late.
constexpr std::chrono::microseconds kSpinTime(120);

// Cuts fall on the file's blocks, where they cost no bounce. An empty range has one chunk, and so an outcome.
std::vector<Range> chunksOf(const Range& range) {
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

}  // namespace

PacedRead::PacedRead(const Range& range, Clock::time_point end)
    : chunks(chunksOf(range)), end_(end), outcomes_(chunks.size()), unfinished_(chunks.size()) {}

std::optional<Outcome> PacedRead::finish(size_t chunk, const Outcome& outcome) {
  outcomes_[chunk] = outcome;
  if (--unfinished_ > 0) return std::nullopt;

  Outcome whole = outcomes_[0];
  for (size_t i = 1; i < chunks.size() && whole.error == 0; ++i) {
    const std::optional<uint32_t> before = whole.checksum;
    whole = outcomes_[i];
    if (before && whole.checksum) whole.checksum = crc32cCombine(*before, *whole.checksum, chunks[i].byteLength);
  }
  std::this_thread::sleep_until(end_ - kSpinTime);
  while (Clock::now() < end_) std::this_thread::yield();
  return whole;
}

}  // namespace io
