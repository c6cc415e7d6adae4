#pragma once

#include <algorithm>
#include <atomic>
#include <exception>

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
    share(count, tile);
  }

  // Calls body(item, floats) for each item.
  template <class Body>
  void each(size_t items, size_t itemWork, size_t floatsPerThread, const Body& body) {
    if (items == 0) return;
    tiles(items, divideUp(kTileWork, itemWork), itemWork, floatsPerThread, [&](size_t begin, size_t end, float* own) {
      for (size_t item = begin; item < end; item++) body(item, own);
    });
  }

  // Calls body(item, context) for each item, with a context of one thread. Throws what one of the calls threw.
  template <class Body>
  void apart(size_t items, const Body& body) {
    while (lone_.size() < threads()) lone_.push_back(std::make_unique<Context>(1));
    std::vector<std::exception_ptr> failures(threads());
    share(items, [&](size_t item, size_t thread) {
      lone_[thread]->watch(*aborted_);
      try {
        if (!aborted()) body(item, *lone_[thread]);
      } catch (...) {
        failures[thread] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  // Shared by all threads. A product's input, a second one where an expert's gate and up differ in format, and the
  // expert's hidden rows.
  Scratch input, otherInput, hidden;

  // Whether integer products may use x86's dot products. They give the same bits.
  bool hasVnni = false;

 private:
  template <class Tile>
  void share(size_t count, const Tile& tile) {
    pool_.run(
        count, [](const void* closure, size_t i, size_t thread) { (*static_cast<const Tile*>(closure))(i, thread); }, &tile);
  }

  Pool pool_;
  std::vector<std::unique_ptr<Context>> lone_;
  Scratch perThread_;
  const std::atomic<bool>* aborted_ = nullptr;
};

}  // namespace k3
