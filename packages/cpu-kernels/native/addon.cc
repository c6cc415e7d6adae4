// The Node-API face of the engine. addon.ts has its types.
#include <napi.h>

#include "arguments.h"
#include "decode.h"
#include "queue.h"

namespace k3 {
namespace {

using Allocation = std::shared_ptr<Mapping>;
constexpr napi_type_tag kAllocationTag = {0x6b33'6370'752d'6d65, 0x9c1f'52d7'a04e'83b6};

Allocation& allocationOf(Napi::Value value) {
  const bool isOurs = value.IsExternal() && value.As<Napi::External<Allocation>>().CheckTypeTag(&kAllocationTag);
  expectType(isOurs, value, "memory from allocate()");
  return *value.As<Napi::External<Allocation>>().Data();
}

Napi::Value allocate(const Napi::CallbackInfo& info) {
  auto* allocation = new Allocation(std::make_shared<Mapping>(wholeNumber(info[0], "byteLength")));
  if (info[1].ToBoolean()) (*allocation)->lock();
  auto handle = Napi::External<Allocation>::New(info.Env(), allocation, [](Napi::Env, Allocation* a) { delete a; });
  handle.TypeTag(&kAllocationTag);
  return handle;
}

Napi::Value lockLimit(const Napi::CallbackInfo& info) { return Napi::Number::New(info.Env(), lockableBytes()); }

void release(const Napi::CallbackInfo& info) { allocationOf(info[0]).reset(); }

// Views are measured again for each batch, so a buffer that was detached since wrap() has no bytes.
Buffer resolve(Napi::Value value, Batch& batch) {
  if (value.IsExternal()) {
    const Allocation& mapping = allocationOf(value);
    if (!mapping) return {};
    batch.mappings.push_back(mapping);
    return {mapping->data(), mapping->bytes()};
  }
  if (value.IsDataView()) {
    const auto view = value.As<Napi::DataView>();
    return {static_cast<uint8_t*>(view.Data()), view.Data() ? view.ByteLength() : 0};
  }
  auto array = value.As<Napi::Float32Array>();
  return {reinterpret_cast<uint8_t*>(array.Data()), array.ByteLength()};
}

Napi::Value instructionNames(const Napi::CallbackInfo& info) {
  auto names = Napi::Array::New(info.Env());
  for (const Instructions& instructions : supportedInstructions()) names.Set(names.Length(), instructions.name);
  return names;
}

Execute findInstructions(const std::string& name) {
  for (const Instructions& instructions : supportedInstructions()) {
    if (name == instructions.name) return instructions.execute;
  }
  throw std::range_error("Expected instructions that this CPU has, found " + name + ".");
}

class Engine : public Napi::ObjectWrap<Engine> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "Engine",
                       {InstanceMethod<&Engine::submit>("submit"), InstanceMethod<&Engine::abort>("abort"),
                        InstanceMethod<&Engine::keepAlive>("keepAlive"), InstanceMethod<&Engine::close>("close")});
  }

  explicit Engine(const Napi::CallbackInfo& info) : ObjectWrap(info) {
    expectType(info[0].IsString(), info[0], "the name of an instruction set");
    expectType(info[2].IsFunction(), info[2], "a function to call when a batch ends");
    const Execute execute = findInstructions(info[0].As<Napi::String>());
    const size_t threads = wholeNumber(info[1], "threads", 1, 1024);
    queue_ = std::make_unique<Queue>(execute, threads, [this](uint64_t id, std::string error) {
      onEnd_.NonBlockingCall([id, error = std::move(error)](Napi::Env env, Napi::Function callback) {
        // This fails only in a worker that is being terminated, where nobody is left to tell.
        const napi_value arguments[] = {Napi::Number::New(env, double(id)), Napi::String::New(env, error)};
        napi_call_function(env, env.Undefined(), callback, 2, arguments, nullptr);
      });
    });
    onEnd_ = Napi::ThreadSafeFunction::New(info.Env(), info[2].As<Napi::Function>(), "k3 cpu backend", 0, 1);
    onEnd_.Unref(info.Env());
    // A worker that exits frees its buffers, so the threads must stop first. Hooks run newest first.
    napi_add_env_cleanup_hook(info.Env(), stopOnExit, this);
  }

  ~Engine() override { stop(); }

 private:
  static void stopOnExit(void* engine) { static_cast<Engine*>(engine)->stop(); }

  void stop() {
    if (!queue_) return;
    queue_.reset();
    onEnd_.Release();
    napi_remove_env_cleanup_hook(Env(), stopOnExit, this);
  }

  void submit(const Napi::CallbackInfo& info) {
    const std::vector<Napi::Value> operands = operandsOf(info[2]);
    if (!queue_) throw Napi::Error::New(info.Env(), "Expected an open engine, found a closed one.");
    Batch batch{wholeNumber(info[0], "id"), {}, {}};
    std::vector<Buffer> buffers;
    for (const Napi::Value operand : operands) buffers.push_back(resolve(operand, batch));
    expectType(isArrayOf(napi_float64_array, info[1]), info[1], "a Float64Array of commands");
    const auto words = info[1].As<Napi::Float64Array>();
    batch.commands = decode(words.Data(), words.ByteLength() / sizeof(double), buffers);
    queue_->push(std::move(batch));
  }

  void abort(const Napi::CallbackInfo& info) {
    const uint64_t id = wholeNumber(info[0], "id");
    if (queue_) queue_->abort(id);
  }

  void keepAlive(const Napi::CallbackInfo& info) {
    if (queue_) info[0].ToBoolean() ? onEnd_.Ref(info.Env()) : onEnd_.Unref(info.Env());
  }

  void close(const Napi::CallbackInfo&) { stop(); }

  Napi::ThreadSafeFunction onEnd_;
  std::unique_ptr<Queue> queue_;
};

Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports.Set("supportedInstructions", Napi::Function::New<instructionNames>(env));
  exports.Set("allocate", Napi::Function::New<allocate>(env));
  exports.Set("lockableBytes", Napi::Function::New<lockLimit>(env));
  exports.Set("release", Napi::Function::New<release>(env));
  exports.Set("Engine", Engine::define(env));
  return exports;
}

}  // namespace

NODE_API_MODULE(cpu, init)

}  // namespace k3
