// Buffers on the GPU and on the host.
#pragma once

#include <sys/mman.h>

#include "../../gpu-kernels/native/gpu/device.h"
#include "heap.h"
#include "pinning.h"

namespace k3::cuda {

struct DeviceBuffer : gpu::Buffer {
  DeviceBuffer(Heap& heap, size_t byteLength) : Buffer(byteLength), piece(heap, byteLength) {}
  const Heap::Piece piece;
  // The compute stream is done with it when the batch of this number has ended.
  uint64_t lastBatch = 0;
};

// Zeroed pages of the host's memory.
class Mapping {
 public:
  explicit Mapping(size_t byteLength)
      : byteLength_(std::max<size_t>(byteLength, 1)),
        data_(mmap(nullptr, byteLength_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)) {
    if (data_ == MAP_FAILED) {
      throw std::runtime_error("Expected " + std::to_string(byteLength) +
                               " bytes of host memory, found less. Close other programs, or use a smaller cache.");
    }
#ifdef MADV_HUGEPAGE
    // Huge pages are much quicker to pin.
    madvise(data_, byteLength_, MADV_HUGEPAGE);
#endif
  }
  Mapping(const Mapping&) = delete;
  ~Mapping() { munmap(data_, byteLength_); }
  void* data() const { return data_; }

 private:
  const size_t byteLength_;
  void* const data_;
};

struct HostBuffer : gpu::Buffer {
  HostBuffer(const Context& context, void* data, size_t byteLength)
      : Buffer(byteLength),
        context(context),
        data(static_cast<char*>(data)),
        pin(std::make_shared<Pin>(data, byteLength)) {}
  ~HostBuffer() override {
    context.enter();
    pin->release();
  }
  const Context& context;
  char* const data;
  const std::shared_ptr<Pin> pin;
  // Null if the memory is the caller's.
  std::unique_ptr<Mapping> mapping;
};

// Host memory goes by its address, since two buffers may wrap the same bytes.
struct HostSpan {
  char* data;
  size_t byteLength;

  char* end() const { return data + byteLength; }
  bool overlaps(const HostSpan& other) const { return data < other.end() && other.data < end(); }
  bool contains(const HostSpan& other) const { return data <= other.data && other.end() <= end(); }
};

inline HostBuffer* hostBufferOf(const gpu::Range& range) { return dynamic_cast<HostBuffer*>(range.buffer); }

inline DeviceBuffer* deviceBufferOf(const gpu::Range& range) { return dynamic_cast<DeviceBuffer*>(range.buffer); }

inline HostSpan hostSpanOf(const gpu::Range& range) {
  return {static_cast<HostBuffer*>(range.buffer)->data + range.byteOffset, range.byteLength};
}

inline Address deviceAddressOf(const gpu::Range& range) {
  return static_cast<DeviceBuffer*>(range.buffer)->piece.address() + range.byteOffset;
}

}  // namespace k3::cuda
