// Looks for a byte on a thread of Node's pool. Memory that a drive has just filled is in no cache, so that takes a while.
#pragma once

#include <cstring>
#include <vector>

#include "arguments.h"
#include "slab.h"

namespace io {

class ByteSearch : public Napi::AsyncWorker {
 public:
  static Napi::Value start(const Napi::CallbackInfo& info) {
    arguments::expect(info[0].IsArray(), info[0], "an array of views");
    const int byte = arguments::whole(info[1], "a byte", 0, 255);
    const auto views = info[0].As<Napi::Array>();
    std::vector<Run> runs(views.Length());
    for (uint32_t i = 0; i < runs.size(); i++) runs[i].view = Napi::Persistent(arguments::lastingBytes(views.Get(i)));
    // Any of those steps may have run a getter, so the views are measured afterwards.
    for (Run& run : runs) {
      Napi::Uint8Array view = run.view.Value();
      run.data = view.Data();
      run.byteLength = view.ElementLength();
      run.slab = Slab::containing(run.data);
    }
    auto* const search = new ByteSearch(info.Env(), std::move(runs), byte);
    search->Queue();
    return search->done_.Promise();
  }

 private:
  struct Run {
    Napi::Reference<Napi::Uint8Array> view;
    const uint8_t* data;
    size_t byteLength;
    std::shared_ptr<Slab> slab;
  };

  ByteSearch(Napi::Env env, std::vector<Run> runs, int byte)
      : AsyncWorker(env), done_(env), runs_(std::move(runs)), byte_(byte) {}

  void Execute() override {
    for (const Run& run : runs_) isFound_ = isFound_ || (run.byteLength && std::memchr(run.data, byte_, run.byteLength));
  }
  void OnOK() override { done_.Resolve(Napi::Boolean::New(Env(), isFound_)); }

  const Napi::Promise::Deferred done_;
  const std::vector<Run> runs_;
  const int byte_;
  bool isFound_ = false;
};

}  // namespace io
