// The GPU's memory, cut from large blocks. The driver would round each expert's slot up by 7%, and would wait for the
// whole GPU at each free.
#pragma once

#include <algorithm>
#include <list>
#include <map>

#include "context.h"

namespace k3::cuda {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kAlignmentBytes = 256;

constexpr size_t roundUp(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

struct Block {
  explicit Block(size_t byteLength) : byteLength(byteLength) {
    check(driver().cuMemAlloc_v2(&address, byteLength), "allocate memory on the GPU");
  }
  Block(const Block&) = delete;
  ~Block() { driver().cuMemFree_v2(address); }
  const size_t byteLength;
  Address address;
};

// A piece may be given back while work on it is still queued, since its next user's first step is on the compute stream.
class Heap {
  struct Arena {
    explicit Arena(size_t byteLength) : block(byteLength), holes{{block.address, byteLength}} {}
    bool isUnused() const { return !holes.empty() && holes.begin()->second == block.byteLength; }
    Block block;
    std::map<Address, size_t> holes;
  };

 public:
  class Piece {
   public:
    Piece(Heap& heap, size_t byteLength)
        : heap_(heap), byteLength_(roundUp(std::max<size_t>(byteLength, 1), kAlignmentBytes)) {
      std::lock_guard lock(heap.mutex_);
      std::tie(arena_, address_) = heap.take(byteLength_);
    }
    Piece(const Piece&) = delete;
    ~Piece() {
      std::lock_guard lock(heap_.mutex_);
      giveBack(*arena_, address_, byteLength_);
    }
    Address address() const { return address_; }

   private:
    Heap& heap_;
    const size_t byteLength_;
    Arena* arena_;
    Address address_;
  };

  Heap(Context& context, size_t capacityBytes)
      : context_(context), capacityBytes_(capacityBytes), spareBytes_(capacityBytes) {}

 private:
  static constexpr size_t kPageBytes = 2 * kMiB, kSmallBlockBytes = 32 * kMiB, kSlotBlockBytes = 256 * kMiB;

  std::pair<Arena*, Address> take(size_t byteLength) {
    Arena* best = nullptr;
    std::map<Address, size_t>::iterator hole;
    for (Arena& arena : arenas_) {
      for (auto other = arena.holes.begin(); other != arena.holes.end(); ++other) {
        if (other->second < byteLength || (best && other->second >= hole->second)) continue;
        best = &arena;
        hole = other;
      }
    }
    if (!best) {
      best = &grow(byteLength);
      hole = best->holes.begin();
    }
    const auto [address, holeBytes] = *hole;
    best->holes.erase(hole);
    if (holeBytes > byteLength) best->holes.emplace(address + byteLength, holeBytes - byteLength);
    return {best, address};
  }

  static void giveBack(Arena& arena, Address address, size_t byteLength) {
    auto next = arena.holes.lower_bound(address);
    if (next != arena.holes.end() && next->first == address + byteLength) {
      byteLength += next->second;
      next = arena.holes.erase(next);
    }
    if (next != arena.holes.begin() && std::prev(next)->first + std::prev(next)->second == address) {
      std::prev(next)->second += byteLength;
    } else {
      arena.holes.emplace(address, byteLength);
    }
  }

  Arena& grow(size_t byteLength) {
    if (byteLength > spareBytes_) releaseUnused();
    if (byteLength > spareBytes_) {
      throw std::runtime_error("The GPU is out of memory: expected room for " + std::to_string(byteLength) +
                               " bytes, found " + std::to_string(spareBytes_) +
                               ". Use a smaller cache or context, or let the backend use more of the GPU.");
    }
    // A size that comes twice running is a cache's slot, and more will follow. No block takes much of what is left,
    // because the holes of two blocks cannot be joined.
    size_t wantedBytes = byteLength == lastGrowthBytes_ ? kSlotBlockBytes : byteLength;
    if (byteLength < kPageBytes) wantedBytes = std::min(kSmallBlockBytes, capacityBytes_ / 256);
    const size_t pieces = std::max<size_t>(1, std::min(wantedBytes, spareBytes_ / 4) / byteLength);
    // The driver rounds up to whole pages. That is counted, except under a limit so low that it would eat the heap.
    const size_t unitBytes = capacityBytes_ >= 2048 * kPageBytes ? kPageBytes : kAlignmentBytes;
    Arena& arena = arenas_.emplace_back(std::min(roundUp(pieces * byteLength, unitBytes), spareBytes_));
    spareBytes_ -= arena.block.byteLength;
    lastGrowthBytes_ = byteLength;
    return arena;
  }

  void releaseUnused() {
    context_.drain();
    arenas_.remove_if([&](const Arena& arena) {
      if (arena.isUnused()) spareBytes_ += arena.block.byteLength;
      return arena.isUnused();
    });
  }

  Context& context_;
  const size_t capacityBytes_;
  std::mutex mutex_;
  std::list<Arena> arenas_;
  size_t spareBytes_, lastGrowthBytes_ = 0;
};

}  // namespace k3::cuda
