// A GPU's context, its two streams and the events that order them.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <thread>
#include <type_traits>
#include <vector>

#include "driver.h"

namespace k3::cuda {

// A handle, with the driver's function that gives it back.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Result (*)(Handle)>;

// A point in a stream. It goes back to its context's pool with its last holder.
using Event = std::shared_ptr<CUevent_st>;

inline bool hasPassed(const Event& event) {
  const Result result = driver().cuEventQuery(event.get());
  if (result == kNotReady) return false;
  check(result, "finish its work");
  return true;
}

// Most waits are for a fraction of a layer, and waking a blocked thread would add to each of them.
inline void waitFor(const Event& event) {
  const auto spinUntil = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  while (!hasPassed(event)) {
    if (std::chrono::steady_clock::now() > spinUntil) {
      return check(driver().cuEventSynchronize(event.get()), "finish its work");
    }
    std::this_thread::yield();
  }
}

class Context {
 public:
  int device() const { return primary_.device; }
  // Kernels, and whatever must be in order with them.
  Stream compute() const { return compute_.get(); }
  // Fills the staging ring and idle buffers, ahead of the kernels.
  Stream upload() const { return upload_.get(); }

  // A thread calls this before any other function of the driver. If it fails, so does that function.
  void enter() const noexcept { driver().cuCtxSetCurrent(primary_.handle); }

  Event record(Stream stream) {
    Event event(takeEvent(), [this](EventHandle handle) {
      std::lock_guard lock(mutex_);
      idleEvents_.emplace_back(handle, driver().cuEventDestroy_v2);
    });
    check(driver().cuEventRecord(event.get(), stream), "record an event");
    return event;
  }

  void hold(Stream stream, const Event& until) const {
    check(driver().cuStreamWaitEvent(stream, until.get(), 0), "order its streams");
  }

  // For cleaning up: a stream that has failed has stopped too.
  void drain() const noexcept {
    driver().cuStreamSynchronize(upload());
    driver().cuStreamSynchronize(compute());
  }

 private:
  struct Primary {
    Primary() {
      check(driver().cuDevicePrimaryCtxRetain(&handle, device), "open the GPU");
      driver().cuCtxSetCurrent(handle);
    }
    ~Primary() { driver().cuDevicePrimaryCtxRelease_v2(device); }
    const int device = findDevice();
    ContextHandle handle;
  };

  static Owned<Stream> createStream() {
    Stream stream;
    check(driver().cuStreamCreate(&stream, kStreamNonBlocking), "create a stream");
    return {stream, driver().cuStreamDestroy_v2};
  }

  EventHandle takeEvent() {
    std::lock_guard lock(mutex_);
    EventHandle handle;
    if (idleEvents_.empty()) {
      check(driver().cuEventCreate(&handle, kEventBlockingSync | kEventDisableTiming), "create an event");
    } else {
      handle = idleEvents_.back().release();
      idleEvents_.pop_back();
    }
    return handle;
  }

  Primary primary_;
  Owned<Stream> compute_ = createStream(), upload_ = createStream();
  std::mutex mutex_;
  std::vector<Owned<EventHandle>> idleEvents_;
};

}  // namespace k3::cuda
