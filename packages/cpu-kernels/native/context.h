#pragma once

#include <algorithm>
#include <atomic>

#include "mapping.h"
#include "pool.h"

namespace k3 {

constexpr size_t divideUp(size_t value, size_t step) { return (value + step - 1) / step; }
constexpr size_t roundUp(size_t value, size_t step) { return divideUp(value, step) * step; }

// What a kernel needs besides its operands: threads, working memory and the abort flag.
class Context {
 public:
  // Work is counted in bytes of operands streamed. One tile is some ten microseconds of it: less is not worth a wake.
  static constexpr size_t kTileWork = 256 << 10;

  explicit Context(size_t threads) : pool_(threads) {}

  size_t threads() const { return pool_.threads(); }
  void watch(const std::atomic<bool>& aborted) { aborted_ = &aborted; }
  bool aborted() const { return aborted_->load(std::memory_order_relaxed); }

  // Calls body(begin, end, floats) on ranges of `tileItems` that cover `items`. `floats` is the thread's own.
  template <class Body>
  void tiles(size_t items, size_t tileItems, size_t itemWork, size_t floatsPerThread, const Body& body) {
    const size_t stride = roundUp(floatsPerThread, 32), count = divideUp(items, tileItems);
    float* floats = perThread_.reserve<float>(stride * threads());
    const auto tile = [&](size_t index, size_t thread) {
      if (!aborted()) body(index * tileItems, std::min(items, (index + 1) * tileItems), floats + thread * stride);
    };
    if (count < 2 || threads() == 1 || items * itemWork < 2 * kTileWork) {
      for (size_t index = 0; index < count; index++) tile(index, 0);
      return;
    }
    using Tile = decltype(tile);
    pool_.run(
        count, [](const void* closure, size_t i, size_t thread) { (*static_cast<Tile*>(closure))(i, thread); }, &tile);
  }

  // Calls body(item, floats) for each item.
  template <class Body>
  void each(size_t items, size_t itemWork, size_t floatsPerThread, const Body& body) {
    if (items == 0) return;
    tiles(items, divideUp(kTileWork, itemWork), itemWork, floatsPerThread, [&](size_t begin, size_t end, float* own) {
      for (size_t item = begin; item < end; item++) body(item, own);
    });
  }

  // Shared by all threads. A product's input, a second one where an expert's gate and up differ in format, and the
  // expert's hidden rows.
  Scratch input, otherInput, hidden;

  // Whether integer products may use x86's dot products. They give the same bits.
  bool hasVnni = false;

 private:
  Pool pool_;
  Scratch perThread_;
  const std::atomic<bool>* aborted_ = nullptr;
};

}  // namespace k3
