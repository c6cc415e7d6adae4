#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace k3 {

// Zero-filled pages of any size, huge ones where the system offers them.
class Mapping {
 public:
  explicit Mapping(size_t bytes);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  uint8_t* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  // Keeps the pages out of swap, if the system allows it.
  void lock();

 private:
  size_t bytes_, mappedBytes_;
  void* mapped_;
  uint8_t* data_;
};

// The most that this process may lock, or infinity.
double lockableBytes();

// Working memory that is kept between operations, because fresh pages are slow to touch.
class Scratch {
 public:
  // Earlier contents and pointers are lost.
  template <class T = uint8_t>
  T* reserve(size_t count) {
    const size_t bytes = count * sizeof(T);
    if (!mapping_ || mapping_->bytes() < bytes) mapping_ = std::make_unique<Mapping>(bytes + bytes / 2);
    return reinterpret_cast<T*>(mapping_->data());
  }

 private:
  std::unique_ptr<Mapping> mapping_;
};

}  // namespace k3
