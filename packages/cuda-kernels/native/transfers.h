// Queues copies between host and GPU. The driver only ever sees pinned memory, because it would stall on any other:
// pageable bytes pass through a pinned bounce buffer.
#pragma once

#include <array>
#include <cstring>
#include <deque>
#include <exception>

#include "buffers.h"

namespace k3::cuda {

// One thread queues. Another may call deliver().
class Transfers {
 public:
  explicit Transfers(Context& context) : context_(context) {}

  void toDevice(HostSpan from, bool pinned, Address to, Stream stream) {
    settle(from);
    if (pinned) return copyToDevice(from.data, from.byteLength, to, stream);
    for (size_t at = 0; at < from.byteLength; at += kChunkBytes) {
      const size_t byteLength = std::min(kChunkBytes, from.byteLength - at);
      copyToDevice(std::memcpy(bounce(byteLength), from.data + at, byteLength), byteLength, to + at, stream);
    }
  }

  // In order with the kernels. The bytes are in place after deliver() or settle().
  void toHost(Address from, HostSpan to, bool pinned) {
    if (pinned) {
      settle(to);
      return copyToHost(from, to, nullptr);
    }
    for (size_t at = 0; at < to.byteLength; at += kChunkBytes) {
      const size_t byteLength = std::min(kChunkBytes, to.byteLength - at);
      copyToHost(from + at, {to.data + at, byteLength}, bounce(byteLength));
    }
  }

  // How many copies to the host have been queued.
  uint64_t queued() const { return queued_; }

  // Completes the first `count` copies to the host.
  void deliver(uint64_t count) {
    std::unique_lock lock(mutex_);
    while (delivered_ < count) {
      // After a failure nothing more is written, since the callers no longer keep their memory.
      if (failure_) std::rethrow_exception(failure_);
      const uint64_t index = delivered_;
      const Arrival arrival = arrivals_.front();
      lock.unlock();
      try {
        waitFor(arrival.copied);
      } catch (...) {
        lock.lock();
        failure_ = std::current_exception();
        throw;
      }
      lock.lock();
      if (failure_ || delivered_ != index) continue;
      if (arrival.bounced) std::memcpy(arrival.to.data, arrival.bounced, arrival.to.byteLength);
      arrivals_.pop_front();
      delivered_++;
    }
  }

  // Completes the copies that write to `span`.
  void settle(HostSpan span) {
    uint64_t count = 0;
    {
      std::lock_guard lock(mutex_);
      for (size_t i = 0; i < arrivals_.size(); i++) {
        if (arrivals_[i].to.overlaps(span)) count = delivered_ + i + 1;
      }
    }
    deliver(count);
  }

 private:
  static constexpr size_t kChunkBytes = 4 * kMiB, kChunks = 8;

  struct Arrival {
    HostSpan to;
    const char* bounced;
    Event copied;
  };

  // What must have ended before a chunk of the bounce buffer is used again.
  struct Users {
    Event compute, upload;
    uint64_t arrivals = 0;
  };

  static Owned<void*> allocateBounce() {
    void* data;
    check(driver().cuMemHostAlloc(&data, kChunks * kChunkBytes, 0), "allocate pinned host memory");
    return {data, driver().cuMemFreeHost};
  }

  // The copy that uses these bytes must be queued before the next call.
  char* bounce(size_t byteLength) {
    if (usedBytes_ + byteLength > kChunkBytes) {
      users_[chunk_] = {context_.record(context_.compute()), context_.record(context_.upload()), queued_};
      const size_t next = (chunk_ + 1) % kChunks;
      if (const Users& users = users_[next]; users.compute) {
        waitFor(users.compute);
        waitFor(users.upload);
        deliver(users.arrivals);
      }
      chunk_ = next;
      usedBytes_ = 0;
    }
    char* data = static_cast<char*>(bounce_.get()) + chunk_ * kChunkBytes + usedBytes_;
    usedBytes_ += roundUp(byteLength, kAlignmentBytes);
    return data;
  }

  static void copyToDevice(const void* from, size_t byteLength, Address to, Stream stream) {
    check(driver().cuMemcpyHtoDAsync_v2(to, from, byteLength, stream), "copy to the GPU");
  }

  void copyToHost(Address from, HostSpan to, char* bounced) {
    const Stream stream = context_.compute();
    check(driver().cuMemcpyDtoHAsync_v2(bounced ? bounced : to.data, from, to.byteLength, stream), "copy to the host");
    Event copied = context_.record(stream);
    std::lock_guard lock(mutex_);
    arrivals_.push_back({to, bounced, std::move(copied)});
    queued_++;
  }

  Context& context_;
  const Owned<void*> bounce_ = allocateBounce();
  std::array<Users, kChunks> users_;
  size_t chunk_ = 0, usedBytes_ = 0;
  uint64_t queued_ = 0;

  std::mutex mutex_;
  std::deque<Arrival> arrivals_;
  uint64_t delivered_ = 0;
  std::exception_ptr failure_;
};

}  // namespace k3::cuda
