#include "../../gpu-kernels/native/gpu/binding.h"
#include "device.h"

std::unique_ptr<k3::gpu::Device> k3::gpu::openDevice(const Program& program, size_t memoryLimitBytes) {
  return std::make_unique<cuda::Device>(program, memoryLimitBytes);
}

static Napi::Object initCuda(Napi::Env env, Napi::Object exports) {
  exports.Set("checkDevice", Napi::Function::New(env, [](const Napi::CallbackInfo&) { k3::cuda::findDevice(); }));
  return k3::gpu::init(env, exports);
}

NODE_API_MODULE(cuda, initCuda)
