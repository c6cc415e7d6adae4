#pragma once

#include <stdexcept>
#include <vector>

#include "../../../gpu-kernels/native/gpu/device.h"
#include "constants.h"
#include "objc.h"

namespace k3::metal {

constexpr NSUInteger kSimdWidth = 32;

struct Pipeline {
  Owned state;
  NSUInteger threads;
};

// Fast math, the default, reorders sums and assumes that there is no infinity.
inline Owned safeOptions() {
  Owned options(send<Id>(classNamed("MTLCompileOptions"), "new"));
  send(options.get(), "setLanguageVersion:", MTLLanguageVersion3_1);
  if (responds(options.get(), "setMathMode:")) {
    send(options.get(), "setMathMode:", MTLMathModeSafe);
    send(options.get(), "setMathFloatingPointFunctions:", MTLMathFloatingPointFunctionsPrecise);
  } else {
    send(options.get(), "setFastMathEnabled:", false);
  }
  return options;
}

inline Pipeline makePipeline(Id device, Id library, const gpu::Kernel& kernel) {
  Pool pool;
  const Owned function(send<Id>(library, "newFunctionWithName:", toNSString(kernel.name)));
  if (!function) throw std::runtime_error("Expected the kernel " + kernel.name + " in Metal's library, found none.");
  Id error = nullptr;
  Owned state(send<Id>(device, "newComputePipelineStateWithFunction:error:", function.get(), &error));
  if (!state) throw std::runtime_error("Metal cannot build the kernel " + kernel.name + ": " + describeError(error));

  const auto unfit = [&](const std::string& expected, NSUInteger found) {
    return std::runtime_error("Expected Metal to run " + kernel.name + " with " + expected + ", found " +
                              std::to_string(found) + ". Use the CPU backend on this Mac.");
  };
  const auto width = send<NSUInteger>(state.get(), "threadExecutionWidth");
  if (width != kSimdWidth) throw unfit("SIMD-groups of " + std::to_string(kSimdWidth) + " threads", width);
  const auto threads = send<NSUInteger>(state.get(), "maxTotalThreadsPerThreadgroup");
  if (threads < kernel.threads) throw unfit("threadgroups of " + std::to_string(kernel.threads) + " threads", threads);
  return {std::move(state), kernel.threads};
}

// Compiles the program's source, and gives a pipeline for each of its kernels, in their order.
inline std::vector<Pipeline> compilePipelines(Id device, const gpu::Program& program) {
  Pool pool;
  Id error = nullptr;
  const Owned library(
      send<Id>(device, "newLibraryWithSource:options:error:", toNSString(program.code), safeOptions().get(), &error));
  // Warnings set the error too, so only a missing library is a failure.
  if (!library) throw std::runtime_error("Metal cannot compile the kernels: " + describeError(error));
  std::vector<Pipeline> pipelines;
  for (const gpu::Kernel& kernel : program.kernels) pipelines.push_back(makePipeline(device, library.get(), kernel));
  return pipelines;
}

}  // namespace k3::metal
