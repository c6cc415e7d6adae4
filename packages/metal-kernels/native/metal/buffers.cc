#include "buffers.h"

#include <algorithm>
#include <stdexcept>

#include "constants.h"

namespace k3::metal {
namespace {

constexpr size_t kPageBytes = 16384;
// A row of K3's logits is 640 KiB.
constexpr size_t kStagingBytes = 1 << 20, kMaxSpareStaging = 8;

}  // namespace

Buffer::Buffer(Owned object, size_t startOffset, size_t byteLength, Residency& residency)
    : gpu::Buffer(byteLength), object_(std::move(object)), startOffset_(startOffset), residency_(residency) {
  residency_.add(object_.get(), byteLength);
}

Buffers::Buffers(Id device, Residency& residency)
    : device_(device), residency_(residency), maxByteLength_(send<NSUInteger>(device, "maxBufferLength")) {}

void Buffers::checkLength(size_t byteLength) const {
  if (byteLength <= maxByteLength_) return;
  throw std::runtime_error("Expected at most " + std::to_string(maxByteLength_) + " bytes in one Metal buffer, found " +
                           std::to_string(byteLength) + ". Use a shorter context or smaller pieces.");
}

std::unique_ptr<Buffer> Buffers::allocate(size_t byteLength) {
  checkLength(byteLength);
  Pool pool;
  // Metal fills it with zeros, and refuses an empty one.
  const NSUInteger length = std::max<size_t>(byteLength, 16);
  Owned object(send<Id>(device_, "newBufferWithLength:options:", length, MTLResourceStorageModeShared));
  if (!object) {
    throw std::runtime_error("Metal cannot allocate " + std::to_string(byteLength) +
                             " bytes. Close other programs, or use less memory.");
  }
  return std::make_unique<Buffer>(std::move(object), 0, byteLength, residency_);
}

std::unique_ptr<Buffer> Buffers::wrap(void* data, size_t byteLength) {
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
  return std::make_unique<Buffer>(std::move(object), startOffset, byteLength, residency_);
}

std::unique_ptr<Buffer> Buffers::takeStaging(size_t byteLength) {
  if (std::lock_guard lock(mutex_); byteLength <= kStagingBytes && !spareStaging_.empty()) {
    auto staging = std::move(spareStaging_.back());
    spareStaging_.pop_back();
    return staging;
  }
  return allocate(std::max(byteLength, kStagingBytes));
}

void Buffers::returnStaging(std::unique_ptr<Buffer> staging) {
  std::lock_guard lock(mutex_);
  if (staging->byteLength == kStagingBytes && spareStaging_.size() < kMaxSpareStaging) {
    spareStaging_.push_back(std::move(staging));
  }
}

}  // namespace k3::metal
