// Finds NVIDIA's driver at run time, and turns its results into errors.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "api.h"

namespace k3::cuda {

struct Driver {
#define K3_MEMBER(name, ...) Result (*name)(__VA_ARGS__);
  K3_CUDA_FUNCTIONS(K3_MEMBER)
#undef K3_MEMBER
};

// The library is never closed, since the driver keeps threads of its own.
inline Driver loadDriver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    throw std::runtime_error(std::string("CUDA needs NVIDIA's driver, and none was found (") + dlerror() +
                             "). Install the driver on a Linux machine with an NVIDIA GPU, or use another backend.");
  }
  const auto find = [&](const char* name) {
    if (void* symbol = dlsym(library, name)) return symbol;
    throw std::runtime_error(std::string("Expected ") + name + " in libcuda.so.1, found none. Update NVIDIA's driver.");
  };
  Driver loaded;
#define K3_FIND(name, ...) loaded.name = reinterpret_cast<decltype(loaded.name)>(find(#name));
  K3_CUDA_FUNCTIONS(K3_FIND)
#undef K3_FIND
  return loaded;
}

inline const Driver& driver() {
  static const Driver loaded = loadDriver();
  return loaded;
}

inline std::string nameOf(Result result) {
  const char* name = nullptr;
  return driver().cuGetErrorName(result, &name) == kSuccess ? name : "CUDA error " + std::to_string(result);
}

inline void check(Result result, const char* action, const char* advice = "") {
  if (result == kSuccess) return;
  if (result == kOutOfMemory) advice = " Close other programs that use the GPU, or set a lower limit on its memory.";
  throw std::runtime_error(std::string("CUDA could not ") + action + ": " + nameOf(result) + "." + advice);
}

// The first GPU that CUDA_VISIBLE_DEVICES leaves.
inline int findDevice() {
  const Result result = driver().cuInit(0);
  if (result == kNoDevice) {
    throw std::runtime_error(
        "CUDA needs an NVIDIA GPU, and the driver found none (CUDA_ERROR_NO_DEVICE). Check nvidia-smi and "
        "CUDA_VISIBLE_DEVICES, or use another backend.");
  }
  check(result, "start the driver", " Check that nvidia-smi works, or use another backend.");
  int device;
  check(driver().cuDeviceGet(&device, 0), "find a GPU");
  return device;
}

}  // namespace k3::cuda
