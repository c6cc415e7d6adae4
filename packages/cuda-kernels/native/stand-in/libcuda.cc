// Stands in for libcuda.so.1 in tests, and runs kernels on the emulator. It is also a Node addon: once a test has
// loaded it, dlopen finds it by its soname.
#include <napi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "../api.h"
#include "card.h"
#include "emulator/emulator.h"

using namespace k3::cuda;

#define K3_DECLARE(name, ...) extern "C" __attribute__((visibility("default"))) Result name(__VA_ARGS__);
K3_CUDA_FUNCTIONS(K3_DECLARE)

namespace {

constexpr Result kInvalidValue = 1, kNotFound = 500, kAlreadyRegistered = 712, kLaunchFailed = 719;

std::mutex mutex;
k3::stand_in::Card card;
// Each retain gives a new handle, so that an earlier test cannot have made it current.
uintptr_t context = 0;
thread_local uintptr_t currentContext = 0;

Result complain(const std::string& problem) {
  card.problems.push_back(problem);
  return kInvalidValue;
}

Result counted(int change) {
  card.handles += change;
  return kSuccess;
}

Result queue(Stream stream, std::function<bool()> step) {
  stream->steps.push_back(std::move(step));
  card.drift();
  return kSuccess;
}

// Memory is checked when it is touched, so that an early free shows too.
Result queueCopy(Stream stream, Address onCard, const void* onHost, size_t byteLength, bool isUpload) {
  return queue(stream, [=] {
    void *host = const_cast<void*>(onHost), *device = reinterpret_cast<void*>(onCard);
    if (!card.memory.hold(onCard, byteLength)) {
      complain("copy outside the card's memory");
    } else if (!card.pinned.hold(uintptr_t(host), byteLength)) {
      complain("copy of memory that is not pinned");
    } else {
      std::memcpy(isUpload ? device : host, isUpload ? host : device, byteLength);
    }
    return true;
  });
}

// New memory holds NaNs.
uintptr_t allocate(k3::stand_in::Allocations& allocations, size_t byteLength) {
  const auto address = uintptr_t(std::memset(std::aligned_alloc(256, (byteLength + 255) / 256 * 256), 255, byteLength));
  allocations[address] = byteLength;
  return address;
}

Result release(k3::stand_in::Allocations& allocations, uintptr_t address) {
  if (!allocations.erase(address)) return complain("free of unknown memory");
  std::free(reinterpret_cast<void*>(address));
  return kSuccess;
}

Result outcome() { return card.hasFailed ? kLaunchFailed : kSuccess; }

template <class T>
Result give(T* out, T value) {
  *out = value;
  return kSuccess;
}

}  // namespace

#define ENTER                  \
  std::lock_guard lock(mutex); \
  if (card.settings.failing == __func__) return card.settings.failure
#define ENTER_CONTEXT \
  ENTER;              \
  if (currentContext != context) return complain(std::string(__func__) + " without a current context")

Result cuInit(unsigned) {
  ENTER;
  return kSuccess;
}
Result cuGetErrorName(Result result, const char** name) {
  if (result == kOutOfMemory) return give(name, "CUDA_ERROR_OUT_OF_MEMORY");
  if (result == kLaunchFailed) return give(name, "CUDA_ERROR_LAUNCH_FAILED");
  return kInvalidValue;
}
Result cuDriverGetVersion(int* version) { return give(version, 13000); }
Result cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
Result cuDeviceGetName(char* name, int length, int) {
  std::strncpy(name, "stand-in", length);
  return kSuccess;
}
Result cuDeviceGetAttribute(int* value, int attribute, int) {
  return give(value, attribute == kCapabilityMinor ? 0 : 9);
}

Result cuDevicePrimaryCtxRetain(ContextHandle* handle, int) {
  ENTER;
  *handle = ContextHandle(++context);
  return counted(1);
}
Result cuDevicePrimaryCtxRelease_v2(int) {
  ENTER;
  return counted(-1);
}
Result cuCtxSetCurrent(ContextHandle handle) { return give(&currentContext, uintptr_t(handle)); }

Result cuMemGetInfo_v2(size_t* freeBytes, size_t* totalBytes) {
  ENTER_CONTEXT;
  *freeBytes = card.kMemoryBytes - card.memory.totalBytes();
  return give(totalBytes, card.kMemoryBytes);
}
Result cuMemAlloc_v2(Address* address, size_t byteLength) {
  ENTER_CONTEXT;
  if (byteLength == 0) return complain("allocation of nothing");
  if (card.memory.totalBytes() + byteLength > card.kMemoryBytes) return kOutOfMemory;
  *address = allocate(card.memory, byteLength);
  card.peakBytes = std::max(card.peakBytes, card.memory.totalBytes());
  return kSuccess;
}
Result cuMemFree_v2(Address address) {
  ENTER_CONTEXT;
  return release(card.memory, address);
}
Result cuMemHostAlloc(void** data, size_t byteLength, unsigned) {
  ENTER_CONTEXT;
  return give(data, reinterpret_cast<void*>(allocate(card.pinned, byteLength)));
}
Result cuMemFreeHost(void* data) {
  ENTER_CONTEXT;
  return release(card.pinned, uintptr_t(data));
}
Result cuMemHostRegister_v2(void* data, size_t byteLength, unsigned) {
  ENTER_CONTEXT;
  if (card.pinned.overlap(uintptr_t(data), byteLength)) return kAlreadyRegistered;
  card.registrations++;
  return give(&card.pinned[uintptr_t(data)], byteLength);
}
Result cuMemHostUnregister(void* data) {
  ENTER_CONTEXT;
  return card.pinned.erase(uintptr_t(data)) ? kSuccess : complain("unpinning of memory that is not pinned");
}

Result cuMemsetD8Async(Address address, unsigned char value, size_t byteLength, Stream stream) {
  ENTER_CONTEXT;
  return queue(stream, [=] {
    if (card.memory.hold(address, byteLength)) {
      std::memset(reinterpret_cast<void*>(address), value, byteLength);
    } else {
      complain("fill outside the card's memory");
    }
    return true;
  });
}
Result cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t byteLength, Stream stream) {
  ENTER_CONTEXT;
  card.uploadedBytes += byteLength;
  return queueCopy(stream, to, from, byteLength, true);
}
Result cuMemcpyDtoHAsync_v2(void* to, Address from, size_t byteLength, Stream stream) {
  ENTER_CONTEXT;
  return queueCopy(stream, from, to, byteLength, false);
}

Result cuStreamCreate(Stream* stream, unsigned) {
  ENTER_CONTEXT;
  return give(stream, card.streams.emplace_back(new CUstream_st));
}
Result cuStreamDestroy_v2(Stream stream) {
  ENTER_CONTEXT;
  if (!stream->steps.empty()) complain("destruction of a busy stream");
  card.streams.erase(std::find(card.streams.begin(), card.streams.end(), stream));
  delete stream;
  return kSuccess;
}
Result cuStreamSynchronize(Stream stream) {
  ENTER_CONTEXT;
  card.runUntil([=] { return stream->steps.empty(); });
  return outcome();
}
Result cuStreamWaitEvent(Stream stream, EventHandle event, unsigned) {
  ENTER_CONTEXT;
  if (card.is(card.settings.deafStream, stream)) return kSuccess;
  return queue(stream, [passed = event->passed] { return *passed; });
}

Result cuEventCreate(EventHandle* event, unsigned) {
  ENTER_CONTEXT;
  *event = new CUevent_st;
  return counted(1);
}
Result cuEventDestroy_v2(EventHandle event) {
  ENTER_CONTEXT;
  delete event;
  return counted(-1);
}
Result cuEventRecord(EventHandle event, Stream stream) {
  ENTER_CONTEXT;
  event->passed = std::make_shared<bool>(false);
  return queue(stream, [passed = event->passed] { return *passed = true; });
}
Result cuEventQuery(EventHandle event) {
  ENTER_CONTEXT;
  if (!*event->passed) card.advance();
  return *event->passed ? outcome() : kNotReady;
}
Result cuEventSynchronize(EventHandle event) {
  ENTER_CONTEXT;
  card.runUntil([=] { return *event->passed; });
  return outcome();
}

Result cuModuleLoadData(Module* module, const void*) {
  ENTER_CONTEXT;
  *module = Module(&card);
  return counted(1);
}
Result cuModuleUnload(Module) {
  ENTER_CONTEXT;
  return counted(-1);
}
Result cuModuleGetFunction(Function* function, Module, const char* name) {
  ENTER_CONTEXT;
  *function = std::strncmp(name, "k3_", 3) ? nullptr : Function(k3::emulator::find(name + 3));
  return *function ? kSuccess : kNotFound;
}
Result cuFuncGetAttribute(int* value, int, Function) { return give(value, 90); }
Result cuLaunchKernelEx(const LaunchConfig* config, Function function, void** parameters, void**) {
  ENTER_CONTEXT;
  const unsigned x = config->grid[0], y = config->grid[1], z = config->grid[2];
  const auto [threadsX, threadsY, threadsZ] = config->block;
  const auto* kernel = reinterpret_cast<const k3::emulator::Kernel*>(function);
  if (threadsX != kernel->threads || threadsY != 1 || threadsZ != 1) return complain("wrong block size");
  if (!x || !y || !z || y > 65535 || z > 65535) return complain("wrong grid size");
  const auto* words = static_cast<uint32_t*>(parameters[0]);
  const std::vector<uint32_t> args(words, words + kernel->argWords);
  std::vector<void*> pointers;
  for (unsigned i = 1; i <= kernel->buffers; i++) pointers.push_back(*static_cast<void**>(parameters[i]));
  return queue(config->stream, [=] {
    for (void* pointer : pointers) {
      if (!card.memory.hold(uintptr_t(pointer), 0)) complain("operand outside the card's memory");
    }
    try {
      const uint32_t groups[3] = {x, y, z};
      k3::emulator::run(kernel->name, args.data(), pointers.data(), groups);
    } catch (const std::exception& failure) {
      complain(failure.what());
      card.hasFailed = true;
    }
    return true;
  });
}

static void configure(const Napi::CallbackInfo& info) {
  const auto options = info[0].As<Napi::Object>();
  const auto number = [&](const char* name, int fallback) {
    return options.Has(name) ? options.Get(name).ToNumber().Int32Value() : fallback;
  };
  std::lock_guard lock(mutex);
  card.settings = {number("eagerStream", -1), number("deafStream", -1), options.Get("failing").ToString(),
                   number("failure", 0)};
  card.random.seed(number("seed", 0));
  card.uploadedBytes = card.peakBytes = card.registrations = 0;
  card.hasFailed = false;
}

// Forgets the problems that it reports.
static Napi::Value inspect(const Napi::CallbackInfo& info) {
  std::lock_guard lock(mutex);
  auto problems = Napi::Array::New(info.Env());
  for (const std::string& problem : card.problems) problems.Set(problems.Length(), problem);
  card.problems.clear();
  auto state = Napi::Object::New(info.Env());
  state.Set("problems", problems);
  state.Set("resources", double(card.handles + card.streams.size() + card.memory.size() + card.pinned.size()));
  state.Set("uploadedBytes", double(card.uploadedBytes));
  state.Set("peakBytes", double(card.peakBytes));
  state.Set("registrations", double(card.registrations));
  return state;
}

static Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports.Set("configure", Napi::Function::New(env, configure));
  exports.Set("inspect", Napi::Function::New(env, inspect));
  return exports;
}

NODE_API_MODULE(libcuda, init)
