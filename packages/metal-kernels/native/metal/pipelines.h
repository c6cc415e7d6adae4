#pragma once

#include <vector>

#include "../../../gpu-kernels/native/gpu/device.h"
#include "objc.h"

namespace k3::metal {

struct Pipeline {
  Owned state;
  NSUInteger threads;
};

// Compiles the program's source, and gives a pipeline for each of its kernels, in their order.
std::vector<Pipeline> compilePipelines(Id device, const gpu::Program& program);

}  // namespace k3::metal
