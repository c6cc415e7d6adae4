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

inline uint64_t wholeNumber(double value, const char* what, uint64_t most = (uint64_t(1) << 53) - 1) {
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
      const HostBytes host = views_.at(take("a view"));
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
  uint64_t take(const char* what, uint64_t most = (uint64_t(1) << 53) - 1) {
    if (next_ == end_) throw std::range_error(std::string("Expected ") + what + ", found the end of the batch.");
    return wholeNumber(*next_++, what, most);
  }

  Dispatch dispatch() {
    Dispatch dispatch{uint32_t(take("a kernel", kernels_.size() - 1)), {}, {}, {}};
    for (int axis = 0; axis < 3; axis++) {
      dispatch.groups[axis] = uint32_t(take("a number of threadgroups", axis == 0 ? INT32_MAX : UINT16_MAX));
      if (dispatch.groups[axis] == 0) throw std::range_error("Expected at least one threadgroup, found none.");
    }
    const Kernel& kernel = kernels_.at(dispatch.kernel);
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
