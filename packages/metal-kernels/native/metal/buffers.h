// Memory that the CPU and the GPU share.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "../../../gpu-kernels/native/gpu/device.h"
#include "constants.h"
#include "objc.h"
#include "residency.h"

namespace k3::metal {

constexpr size_t kPageBytes = 16384;
// A row of K3's logits is 640 KiB.
constexpr size_t kStagingBytes = 1 << 20, kMaxSpareStaging = 8;

inline size_t powerOfTwoFrom(size_t byteLength) {
  size_t power = 1;
  while (power < byteLength) power *= 2;
  return power;
}

// Whole pages, in 32 steps for each doubling, so that near sizes share their buffers and waste 3% at most.
inline size_t sizeClassOf(size_t byteLength) {
  const size_t step = std::max(kPageBytes, powerOfTwoFrom(byteLength) / 64);
  return std::max<size_t>(1, (byteLength + step - 1) / step) * step;
}

class Buffers;

class Buffer final : public gpu::Buffer {
 public:
  // `pooledBytes` is the length of Metal's buffer if it may be reused, and else 0.
  Buffer(Buffers& owner, Owned object, size_t startOffset, size_t byteLength, size_t pooledBytes)
      : gpu::Buffer(byteLength),
        owner_(owner),
        object_(std::move(object)),
        startOffset_(startOffset),
        pooledBytes_(pooledBytes) {}
  ~Buffer() override;

  Id object() const { return object_.get(); }
  // Where a byte of this buffer lies in Metal's, which begins earlier if it wraps memory that starts inside a page.
  NSUInteger offsetOf(size_t byteOffset) const { return startOffset_ + byteOffset; }

 private:
  Buffers& owner_;
  Owned object_;
  const size_t startOffset_, pooledBytes_;
};

// Freed buffers give their pages back and are kept for reuse, so that sequences and passes that come and go make no
// new ones. Any thread may call it.
class Buffers {
 public:
  Buffers(Id device, Residency& residency, size_t maxSpareBytes)
      : device_(device),
        residency_(residency),
        maxByteLength_(send<NSUInteger>(device, "maxBufferLength")),
        maxSpareBytes_(maxSpareBytes) {}

  size_t maxByteLength() const { return maxByteLength_; }

  std::unique_ptr<Buffer> allocate(size_t byteLength) {
    checkLength(byteLength);
    Pool pool;
    const NSUInteger length = std::min(sizeClassOf(byteLength), maxByteLength_);
    Owned object = takeSpare(length);
    if (object) {
      // Metal fills a new buffer with zeros, but promises nothing of a purged one.
      send<NSUInteger>(object.get(), "setPurgeableState:", MTLPurgeableStateNonVolatile);
      std::memset(send<void*>(object.get(), "contents"), 0, byteLength);
    } else {
      object.reset(send<Id>(device_, "newBufferWithLength:options:", length, MTLResourceStorageModeShared));
    }
    if (!object) {
      throw std::runtime_error("Metal cannot allocate " + std::to_string(byteLength) +
                               " bytes. Close other programs, or use less memory.");
    }
    return std::make_unique<Buffer>(*this, std::move(object), 0, byteLength, length);
  }

  std::unique_ptr<Buffer> wrap(void* data, size_t byteLength) {
    if (byteLength == 0) return allocate(0);
    // Metal maps whole pages. Kernels stay inside their bindings, so the neighbours in those pages are safe.
    const size_t startOffset = reinterpret_cast<uintptr_t>(data) % kPageBytes;
    void* const firstPage = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(data) - startOffset);
    const NSUInteger length = (startOffset + byteLength + kPageBytes - 1) / kPageBytes * kPageBytes;
    checkLength(length);
    Pool pool;
    Owned object(send<Id>(device_, "newBufferWithBytesNoCopy:length:options:deallocator:", firstPage, length,
                          MTLResourceStorageModeShared, Id{}));
    if (!object) {
      throw std::runtime_error("Metal cannot map " + std::to_string(byteLength) +
                               " bytes of host memory. Close other programs, or use less memory.");
    }
    return std::make_unique<Buffer>(*this, std::move(object), startOffset, byteLength, 0);
  }

  // For a batch's writes and reads. Small ones keep their pages, since every layer has a batch that reads its routes.
  std::unique_ptr<Buffer> takeStaging(size_t byteLength) {
    if (std::lock_guard lock(mutex_); byteLength <= kStagingBytes && !spareStaging_.empty()) {
      auto staging = std::move(spareStaging_.back());
      spareStaging_.pop_back();
      return staging;
    }
    // Passes differ in their rows, so coarse sizes are reused more often.
    checkLength(byteLength);
    return allocate(std::clamp(powerOfTwoFrom(std::max(byteLength, kStagingBytes)), byteLength, maxByteLength_));
  }

  void returnStaging(std::unique_ptr<Buffer> staging) {
    std::lock_guard lock(mutex_);
    if (staging->byteLength == kStagingBytes && spareStaging_.size() < kMaxSpareStaging) {
      spareStaging_.push_back(std::move(staging));
    }
  }

 private:
  friend class Buffer;

  void checkLength(size_t byteLength) const {
    if (byteLength <= maxByteLength_) return;
    throw std::runtime_error("Expected at most " + std::to_string(maxByteLength_) +
                             " bytes in one Metal buffer, found " + std::to_string(byteLength) +
                             ". Use a shorter context or smaller pieces.");
  }

  Owned takeSpare(size_t length) {
    std::lock_guard lock(mutex_);
    auto spare = spare_.extract(length);
    if (!spare) return nullptr;
    spareBytes_ -= length;
    return std::move(spare.mapped());
  }

  void giveBack(Owned object, size_t pooledBytes) {
    const bool wasWired = residency_.remove(object.get());
    if (wasWired || pooledBytes == 0) return;
    Pool pool;
    send<NSUInteger>(object.get(), "setPurgeableState:", MTLPurgeableStateEmpty);
    std::lock_guard lock(mutex_);
    // Spares take only address space, but a growing context leaves ever more sizes behind.
    if (spareBytes_ + pooledBytes > maxSpareBytes_) {
      spare_.clear();
      spareBytes_ = 0;
    }
    spare_.emplace(pooledBytes, std::move(object));
    spareBytes_ += pooledBytes;
  }

  const Id device_;
  Residency& residency_;
  const size_t maxByteLength_, maxSpareBytes_;
  std::mutex mutex_;
  // By length. The staging comes last, because it returns here as it is destroyed.
  std::multimap<size_t, Owned> spare_;
  size_t spareBytes_ = 0;
  std::vector<std::unique_ptr<Buffer>> spareStaging_;
};

inline Buffer::~Buffer() { owner_.giveBack(std::move(object_), pooledBytes_); }

}  // namespace k3::metal
