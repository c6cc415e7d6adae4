// Reads the commands that src/gpu/encoder.ts writes, and checks every number on the way.
#pragma once

#include <cmath>
#include <stdexcept>
#include <unordered_map>

#include "device.h"

namespace k3::gpu {

using Buffers = std::unordered_map<uint64_t, std::shared_ptr<Buffer>>;

struct HostBytes {
  void* data;
  size_t byteLength;
};

constexpr uint64_t kMaxSafeInteger = (uint64_t(1) << 53) - 1;

inline uint64_t wholeNumber(double value, const char* what, uint64_t most = kMaxSafeInteger) {
  if (value >= 0 && value <= double(most) && value == std::floor(value)) return uint64_t(value);
  throw std::range_error(std::string("Expected ") + what + " to be a whole number up to " + std::to_string(most) +
                         ", found " + std::to_string(value) + ".");
}

class Decoder {
 public:
  Decoder(const double* words, size_t count, const std::vector<Kernel>& kernels, const Buffers& buffers,
          const std::vector<HostBytes>& views)
      : next_(words), end_(words + count), kernels_(kernels), buffers_(buffers), views_(views) {}

  std::vector<Command> commands() {
    std::vector<Command> commands;
    while (next_ != end_) {
      const uint64_t kind = take("a command", 2);
      if (kind == 0) {
        commands.push_back(dispatch());
        continue;
      }
      const HostBytes host = views_[index("a view", views_.size())];
      const Range device = range();
      if (host.byteLength != device.byteLength || host.byteLength == 0) {
        throw std::range_error("Expected a transfer between two ranges of the same length, found others.");
      }
      if (kind == 1) {
        commands.emplace_back(Write{host.data, device});
      } else {
        commands.emplace_back(Read{device, host.data});
      }
    }
    return commands;
  }

  // What the commands point into.
  std::vector<std::shared_ptr<Buffer>> used;

 private:
  uint64_t take(const char* what, uint64_t most = kMaxSafeInteger) {
    if (next_ == end_) throw std::range_error(std::string("Expected ") + what + ", found the end of the batch.");
    return wholeNumber(*next_++, what, most);
  }

  uint64_t index(const char* what, size_t count) {
    if (count == 0) throw std::range_error(std::string("Expected ") + what + " to choose, found none.");
    return take(what, count - 1);
  }

  Dispatch dispatch() {
    Dispatch dispatch{uint32_t(index("a kernel", kernels_.size())), {}, {}, {}};
    for (int axis = 0; axis < 3; axis++) {
      dispatch.groups[axis] = uint32_t(take("a number of threadgroups", axis == 0 ? INT32_MAX : UINT16_MAX));
      if (dispatch.groups[axis] == 0) throw std::range_error("Expected at least one threadgroup, found none.");
    }
    const Kernel& kernel = kernels_[dispatch.kernel];
    dispatch.args.resize(take("a number of arguments", kernel.argWords));
    for (uint32_t& word : dispatch.args) word = uint32_t(take("an argument", UINT32_MAX));
    dispatch.args.resize(kernel.argWords);
    dispatch.buffers.resize(kernel.buffers);
    for (Range& buffer : dispatch.buffers) buffer = range();
    return dispatch;
  }

  Range range() {
    const auto found = buffers_.find(take("a buffer"));
    if (found == buffers_.end()) throw std::range_error("Expected a buffer of this device, found none by that id.");
    const std::shared_ptr<Buffer>& buffer = found->second;
    if (used.empty() || used.back() != buffer) used.push_back(buffer);
    const size_t byteOffset = take("an offset", buffer->byteLength);
    const size_t byteLength = take("a length", buffer->byteLength - byteOffset);
    return {buffer.get(), byteOffset, byteLength, take("a flag", 1) == 1};
  }

  const double *next_, *end_;
  const std::vector<Kernel>& kernels_;
  const Buffers& buffers_;
  const std::vector<HostBytes>& views_;
};

}  // namespace k3::gpu
