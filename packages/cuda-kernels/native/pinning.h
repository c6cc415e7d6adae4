// Pins host memory, so that the GPU can copy it by itself. That takes milliseconds, and so has its own thread.
#pragma once

#include <unistd.h>

#include <cstdint>

#include "context.h"

namespace k3::cuda {

class Pin {
 public:
  Pin(void* data, size_t byteLength)
      : data_(data), byteLength_(byteLength), state_(isWorthPinning() ? State::kWanted : State::kPageable) {}

  // Pins the memory now unless that has been tried, and says whether it is pinned.
  bool ensure() {
    std::lock_guard lock(mutex_);
    if (state_ == State::kWanted) {
      state_ = driver().cuMemHostRegister_v2(data_, byteLength_, 0) == kSuccess ? State::kPinned : State::kPageable;
    }
    return state_ == State::kPinned;
  }

  // The memory is not touched after this.
  void release() {
    std::lock_guard lock(mutex_);
    if (state_ == State::kPinned) driver().cuMemHostUnregister(data_);
    state_ = State::kPageable;
  }

 private:
  enum class State { kWanted, kPinned, kPageable };

  // Memory that starts inside a page came from a heap, and shares that page with others.
  bool isWorthPinning() const {
    return byteLength_ >= 64 * 1024 && reinterpret_cast<uintptr_t>(data_) % getpagesize() == 0;
  }

  void* const data_;
  const size_t byteLength_;
  std::mutex mutex_;
  State state_;
};

}  // namespace k3::cuda
