// The Metal addon over the stand-in, with the controls that src/metal/stand-in.test-support.ts describes.
#include "../../../gpu-kernels/native/gpu/binding.h"
#include "metal.h"

namespace k3::metal::stand_in {
namespace {

void play(const Napi::CallbackInfo& info) {
  std::lock_guard lock(mutex);
  const auto given = info[0].As<Napi::Object>();
  scene = {};
  record = {};
  objects.clear();
#define TAKE(field, convert) \
  if (given.Has(#field)) scene.field = given.Get(#field).convert()
  TAKE(macOs, ToNumber);
  TAKE(devices, ToNumber);
  TAKE(unifiedMemory, ToNumber);
  TAKE(metal3, ToNumber);
  TAKE(simdWidth, ToNumber);
  TAKE(maxThreads, ToNumber);
  TAKE(pageBytes, ToNumber);
  TAKE(maxBufferBytes, ToNumber);
  TAKE(workingSetBytes, ToNumber);
  TAKE(runsKernels, ToNumber);
  TAKE(failingCommandBuffer, ToNumber);
  TAKE(compileError, ToString);
  TAKE(refused, ToString);
  TAKE(lost, ToString);
#undef TAKE
}

template <class T>
Napi::Array arrayOf(Napi::Env env, const std::vector<T>& values) {
  auto array = Napi::Array::New(env);
  for (const T& value : values) array.Set(array.Length(), value);
  return array;
}

Napi::Value report(const Napi::CallbackInfo& info) {
  std::lock_guard lock(mutex);
  const Napi::Env env = info.Env();
  std::vector<std::string> alive;
  std::vector<size_t> setBytes;
  for (Id object : objects) {
    if (object->references <= 0) continue;
    const auto* buffer = dynamic_cast<FakeBuffer*>(object);
    const char* adjective = !buffer ? "" : buffer->noCopy ? "no-copy " : buffer->purged ? "purged " : "";
    alive.push_back(adjective + object->kind);
    if (!dynamic_cast<ResidencySet*>(object)) continue;
    setBytes.push_back(0);
    for (Id member : object->held) setBytes.back() += static_cast<FakeBuffer*>(member)->byteLength;
  }
  auto sent = Napi::Object::New(env), result = Napi::Object::New(env);
  for (const auto& [name, count] : record.sent) sent.Set(name, count);
  result.Set("sent", sent);
  result.Set("alive", arrayOf(env, alive));
  result.Set("setBytes", arrayOf(env, setBytes));
  result.Set("violations", arrayOf(env, record.violations));
  result.Set("dispatches", arrayOf(env, record.dispatches));
  result.Set("unwiredBindings", record.unwiredBindings);
  result.Set("residencyChanges", record.residencyChanges);
  result.Set("mostInFlight", record.mostInFlight);
  return result;
}

Napi::Value listMethods(const Napi::CallbackInfo& info) {
  std::vector<std::string> names;
  for (const auto& [key, method] : methods) names.push_back(key.first + " " + key.second);
  return arrayOf(info.Env(), names);
}

void sendWrongTypes(const Napi::CallbackInfo&) {
  Pool pool;
  const Owned options(send<Id>(classNamed("MTLCompileOptions"), "new"));
  send(options.get(), "setLanguageVersion:", NSInteger{196609});
  send(options.get(), "setLanguageVersion:", uint32_t{196609});
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  defineFoundation();
  defineDevice();
  defineCommands();
  exports.Set("play", Napi::Function::New(env, play));
  exports.Set("report", Napi::Function::New(env, report));
  exports.Set("methods", Napi::Function::New(env, listMethods));
  exports.Set("sendWrongTypes", Napi::Function::New(env, sendWrongTypes));
  return gpu::init(env, exports);
}

}  // namespace

NODE_API_MODULE(standIn, init)

}  // namespace k3::metal::stand_in
