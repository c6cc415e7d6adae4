// The part of the CUDA driver's interface that is used here, declared so that building needs no toolkit.
#pragma once

#include <cstddef>

struct CUctx_st;
struct CUstream_st;
struct CUevent_st;
struct CUmod_st;
struct CUfunc_st;

namespace k3::cuda {

using Result = int;
using Address = unsigned long long;
using ContextHandle = CUctx_st*;
using Stream = CUstream_st*;
using EventHandle = CUevent_st*;
using Module = CUmod_st*;
using Function = CUfunc_st*;

constexpr Result kSuccess = 0, kOutOfMemory = 2, kNoDevice = 100, kNotReady = 600;
constexpr int kMultiprocessorCount = 16, kCapabilityMajor = 75, kCapabilityMinor = 76;
constexpr unsigned kStreamNonBlocking = 1, kEventBlockingSync = 1, kEventDisableTiming = 2;
constexpr int kSharedBytes = 1, kPtxVersion = 5, kProgrammaticStreamSerialization = 6;

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  Stream stream;
  const LaunchAttribute* attributes;
  unsigned attributeCount;
};

// Each name is the library's symbol. Without its _v2, the same name is a function of the 32-bit era.
#define K3_CUDA_FUNCTIONS(F)                                                                                  \
  F(cuInit, unsigned)                                                                                         \
  F(cuGetErrorName, Result, const char**)                                                                     \
  F(cuDriverGetVersion, int*)                                                                                 \
  F(cuDeviceGet, int*, int)                                                                                   \
  F(cuDeviceGetName, char*, int, int)                                                                         \
  F(cuDeviceGetAttribute, int*, int, int)                                                                     \
  F(cuDevicePrimaryCtxRetain, ContextHandle*, int)                                                            \
  F(cuDevicePrimaryCtxRelease_v2, int)                                                                        \
  F(cuCtxSetCurrent, ContextHandle)                                                                           \
  F(cuMemGetInfo_v2, size_t*, size_t*)                                                                        \
  F(cuMemAlloc_v2, Address*, size_t)                                                                          \
  F(cuMemFree_v2, Address)                                                                                    \
  F(cuMemHostAlloc, void**, size_t, unsigned)                                                                 \
  F(cuMemFreeHost, void*)                                                                                     \
  F(cuMemHostRegister_v2, void*, size_t, unsigned)                                                            \
  F(cuMemHostUnregister, void*)                                                                               \
  F(cuMemsetD8Async, Address, unsigned char, size_t, Stream)                                                  \
  F(cuMemcpyHtoDAsync_v2, Address, const void*, size_t, Stream)                                               \
  F(cuMemcpyDtoHAsync_v2, void*, Address, size_t, Stream)                                                     \
  F(cuStreamCreate, Stream*, unsigned)                                                                        \
  F(cuStreamDestroy_v2, Stream)                                                                               \
  F(cuStreamSynchronize, Stream)                                                                              \
  F(cuStreamWaitEvent, Stream, EventHandle, unsigned)                                                         \
  F(cuEventCreate, EventHandle*, unsigned)                                                                    \
  F(cuEventDestroy_v2, EventHandle)                                                                           \
  F(cuEventRecord, EventHandle, Stream)                                                                       \
  F(cuEventQuery, EventHandle)                                                                                \
  F(cuEventSynchronize, EventHandle)                                                                          \
  F(cuModuleLoadData, Module*, const void*)                                                                   \
  F(cuModuleUnload, Module)                                                                                   \
  F(cuModuleGetFunction, Function*, Module, const char*)                                                      \
  F(cuFuncGetAttribute, int*, int, Function)                                                                  \
  F(cuLaunchKernelEx, const LaunchConfig*, Function, void**, void**)

}  // namespace k3::cuda
