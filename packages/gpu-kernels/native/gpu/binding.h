// The Node-API face of a device. src/gpu/addon.ts has its types. An addon includes this once, defines openDevice()
// and ends with K3_GPU_MODULE(name).
#pragma once

#include <napi.h>

#include <algorithm>
#include <list>

#include "arguments.h"
#include "pipeline.h"

namespace k3::gpu {
namespace {

// Deletes a wrapped buffer, and only then lets go of JavaScript's pages.
struct Wrapper {
  std::shared_ptr<Napi::ObjectReference> arrayBuffer;
  void operator()(Buffer* buffer) const { delete buffer; }
};

// A transfer gives the pages to a new owner, who may have freed them since.
void expectAttached(Napi::Env env, const std::shared_ptr<Buffer>& buffer) {
  const Wrapper* wrapper = std::get_deleter<Wrapper>(buffer);
  bool isDetached = false;
  if (wrapper) napi_is_detached_arraybuffer(env, wrapper->arrayBuffer->Value(), &isDetached);
  if (isDetached) throw std::range_error("Expected a wrapped buffer, found one that was transferred. Wrap the new one.");
}

class Engine : public Napi::ObjectWrap<Engine> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "Engine",
                       {InstanceMethod<&Engine::open>("open"), InstanceMethod<&Engine::allocate>("allocate"),
                        InstanceMethod<&Engine::wrap>("wrap"), InstanceMethod<&Engine::release>("release"),
                        InstanceMethod<&Engine::submit>("submit"), InstanceMethod<&Engine::abort>("abort"),
                        InstanceMethod<&Engine::start>("start"), InstanceMethod<&Engine::close>("close")});
  }

  explicit Engine(const Napi::CallbackInfo& info) : ObjectWrap(info) {}
  ~Engine() override { stop(); }

 private:
  struct Submitted {
    uint64_t id;
    Batch batch;
    std::vector<std::shared_ptr<Buffer>> buffers;
    std::vector<Napi::ObjectReference> views;
  };

  class Opener : public Napi::AsyncWorker {
   public:
    Opener(Engine& engine, Program program, size_t memoryLimitBytes, Napi::Function onEnd)
        : AsyncWorker(engine.Env()),
          result(Napi::Promise::Deferred::New(engine.Env())),
          engine_(engine),
          self_(Napi::Persistent(engine.Value())),
          program_(std::move(program)),
          memoryLimitBytes_(memoryLimitBytes),
          onEnd_(Napi::Persistent(onEnd)) {}

    const Napi::Promise::Deferred result;

   private:
    void Execute() override { device_ = openDevice(program_, memoryLimitBytes_); }
    void OnError(const Napi::Error& error) override { result.Reject(error.Value()); }
    void OnOK() override { result.Resolve(engine_.begin(std::move(device_), program_.kernels, onEnd_.Value())); }

    Engine& engine_;
    Napi::ObjectReference self_;
    Program program_;
    size_t memoryLimitBytes_;
    Napi::FunctionReference onEnd_;
    std::unique_ptr<Device> device_;
  };

  Napi::Value open(const Napi::CallbackInfo& info) {
    Program program = programOf(info[0]);
    const size_t memoryLimitBytes = wholeNumberOf(info[1], "a memory limit");
    expectType(info[2].IsFunction(), info[2], "a function to call when a batch ends");
    if (wasOpened_) throw Napi::Error::New(Env(), "Expected a new engine, found one that was opened before.");
    auto* opener = new Opener(*this, std::move(program), memoryLimitBytes, info[2].As<Napi::Function>());
    wasOpened_ = true;
    opener->Queue();
    return opener->result.Promise();
  }

  Napi::Object begin(std::unique_ptr<Device> device, std::vector<Kernel> kernels, Napi::Function onEnd) {
    device_ = std::move(device);
    kernels_ = std::move(kernels);
    onEnd_ = Napi::ThreadSafeFunction::New(Env(), onEnd, "k3 gpu backend", 0, 1);
    onEnd_.Unref(Env());
    pipeline_ = std::make_unique<Pipeline>(*device_, [this, isOpen = isOpen_] {
      onEnd_.NonBlockingCall([this, isOpen](Napi::Env, Napi::Function callback) {
        if (*isOpen) retire(callback);
      });
    });
    // A worker that exits frees its buffers, so the threads must stop first. Hooks run newest first.
    napi_add_env_cleanup_hook(Env(), stopOnExit, this);

    const Description& description = device_->description();
    auto details = Napi::Array::New(Env());
    for (const std::string& line : description.details) details.Set(details.Length(), line);
    auto object = Napi::Object::New(Env());
    object.Set("name", description.name);
    object.Set("details", details);
    object.Set("sharesHostMemory", description.sharesHostMemory);
    object.Set("memoryBytes", double(description.memoryBytes));
    return object;
  }

  static void stopOnExit(void* engine) { static_cast<Engine*>(engine)->stop(); }

  void stop() {
    if (!pipeline_) return;
    *isOpen_ = false;
    for (Submitted& submitted : submitted_) submitted.batch.aborted = true;
    pipeline_.reset();
    held_.clear();
    submitted_.clear();
    buffers_.clear();
    device_.reset();
    onEnd_.Release();
    napi_remove_env_cleanup_hook(Env(), stopOnExit, this);
  }

  Device& device() {
    if (!device_) throw Napi::Error::New(Env(), "Expected an open engine, found a closed one.");
    return *device_;
  }

  Napi::Value keep(std::shared_ptr<Buffer> buffer, const Napi::Value& resident) {
    if (resident.ToBoolean()) device().wire(*buffer);
    buffers_.emplace(++lastBuffer_, std::move(buffer));
    return Napi::Number::New(Env(), double(lastBuffer_));
  }

  Napi::Value allocate(const Napi::CallbackInfo& info) {
    const size_t byteLength = wholeNumberOf(info[0], "byteLength");
    return keep(info[1].ToBoolean() ? device().allocateOnHost(byteLength) : device().allocate(byteLength), info[2]);
  }

  Napi::Value wrap(const Napi::CallbackInfo& info) {
    const Wrapper wrapper{std::make_shared<Napi::ObjectReference>(Napi::Persistent(fixedBufferOf(info[0])))};
    const HostBytes bytes = bytesOf(info[0]);
    return keep({device().wrap(bytes.data, bytes.byteLength).release(), wrapper}, info[1]);
  }

  void release(const Napi::CallbackInfo& info) { buffers_.erase(wholeNumberOf(info[0], "a buffer")); }

  void submit(const Napi::CallbackInfo& info) {
    const std::vector<Napi::Value> views = viewsOf(info[2]);
    device();
    const uint64_t id = wholeNumberOf(info[0], "a batch");
    std::vector<HostBytes> hostBytes;
    for (const Napi::Value view : views) hostBytes.push_back(bytesOf(view));
    const Napi::Float64Array words = wordsOf(info[1]);
    Decoder decoder(words.Data(), words.ElementLength(), kernels_, buffers_, hostBytes);
    std::vector<Command> commands = decoder.commands();
    for (const auto& buffer : decoder.used) expectAttached(Env(), buffer);

    Submitted& submitted = held_.emplace_back();
    submitted.id = id;
    submitted.batch.commands = std::move(commands);
    submitted.buffers = std::move(decoder.used);
    for (const Napi::Value view : views) submitted.views.push_back(Napi::Persistent(view.As<Napi::Object>()));
  }

  void start(const Napi::CallbackInfo& info) {
    device();
    const uint64_t id = wholeNumberOf(info[0], "a batch");
    const auto held = std::find_if(held_.begin(), held_.end(), [id](const Submitted& each) { return each.id == id; });
    if (held == held_.end()) throw std::range_error("Expected a batch that was submitted and not started, found none by that number.");
    if (submitted_.empty()) onEnd_.Ref(Env());
    submitted_.splice(submitted_.end(), held_, held);
    pipeline_->push(held->batch);
  }

  void retire(Napi::Function callback) {
    const napi_value error = Napi::String::New(Env(), submitted_.front().batch.error);
    submitted_.pop_front();
    if (submitted_.empty()) onEnd_.Unref(Env());
    // This fails only in a worker that is being terminated, where nobody is left to tell.
    napi_call_function(Env(), Env().Undefined(), callback, 1, &error, nullptr);
  }

  void abort(const Napi::CallbackInfo& info) {
    const uint64_t id = wholeNumberOf(info[0], "a batch");
    for (auto* batches : {&held_, &submitted_}) {
      for (Submitted& submitted : *batches) {
        if (submitted.id == id) submitted.batch.aborted = true;
      }
    }
  }

  void close(const Napi::CallbackInfo&) { stop(); }

  bool wasOpened_ = false;
  // Outlives the engine, for calls that are still on their way to the JavaScript thread.
  std::shared_ptr<bool> isOpen_ = std::make_shared<bool>(true);
  std::unique_ptr<Device> device_;
  std::vector<Kernel> kernels_;
  Buffers buffers_;
  uint64_t lastBuffer_ = 0;
  std::list<Submitted> held_, submitted_;
  Napi::ThreadSafeFunction onEnd_;
  std::unique_ptr<Pipeline> pipeline_;
};

Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports.Set("Engine", Engine::define(env));
  return exports;
}

}  // namespace
}  // namespace k3::gpu

#define K3_GPU_MODULE(name) \
  namespace k3::gpu {       \
  NODE_API_MODULE(name, init) \
  }
