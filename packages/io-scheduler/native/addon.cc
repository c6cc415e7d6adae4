// The JavaScript boundary. src/addon.ts declares its types.
#define NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS
#include <napi.h>

#include "arguments.h"
#include "byte-search.h"
#include "crc32c.h"
#include "mac-memory.h"
#include "page-cache.h"
#include "reader.h"
#include "warmer.h"

namespace {

namespace check = io::arguments;

struct Report : io::Outcome {
  io::Clock::time_point ended;
};

void deliver(Napi::Env env, Napi::Function callback, std::nullptr_t*, Report* data) {
  const std::unique_ptr<Report> outcome(data);
  if (env == nullptr) return;
  const Napi::Value checksum = outcome->checksum ? Napi::Number::New(env, *outcome->checksum) : env.Undefined();
  const std::chrono::duration<double, std::milli> late = io::Clock::now() - outcome->ended;
  callback.Call({Napi::Number::New(env, outcome->id), Napi::Number::New(env, outcome->error),
                 Napi::Boolean::New(env, outcome->buffered), checksum, Napi::Number::New(env, late.count())});
}

using Outcomes = Napi::TypedThreadSafeFunction<std::nullptr_t, Report, deliver>;

std::shared_ptr<io::Reader> readerFor(const Napi::CallbackInfo& info) {
  const size_t threads = check::whole(info[0], "threads", 1, 1024);
  const size_t maxOpenFiles = check::whole(info[1], "maxOpenFiles", 1, 65536);
  check::expect(info[2].IsFunction(), info[2], "a function to call with each outcome");
  std::optional<double> pace;
  if (!info[3].IsUndefined()) pace = check::whole(info[3], "pacedBytesPerSecond", 1000);
  return std::make_shared<io::Reader>(threads, maxOpenFiles, pace);
}

class Reader : public Napi::ObjectWrap<Reader> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "Reader",
                       {InstanceMethod("submit", &Reader::submit), InstanceMethod("cancel", &Reader::cancel),
                        InstanceMethod("reopen", &Reader::reopen), InstanceMethod("close", &Reader::close)});
  }

  explicit Reader(const Napi::CallbackInfo& info) : ObjectWrap(info), reader_(readerFor(info)) {
    const Outcomes outcomes = Outcomes::New(info.Env(), info[2].As<Napi::Function>(), "k3-io", 0, 1, nullptr,
                                            [reader = reader_](Napi::Env, void*, std::nullptr_t*) {
                                              reader->abandon();
                                            });
    // NativeDrive decides when reads keep the process alive.
    outcomes.Unref(info.Env());
    reader_->listen({[outcomes](const io::Outcome& outcome) {
                       auto* copy = new Report{outcome, io::Clock::now()};
                       if (outcomes.NonBlockingCall(copy) != napi_ok) delete copy;
                     },
                     [outcomes] { outcomes.Release(); }});
  }

 private:
  void submit(const Napi::CallbackInfo& info) {
    Napi::Uint8Array into = check::lastingBytes(info[3]);
    const uint64_t offset = check::whole(info[2], "offset", 0, check::kMaxSafeInteger - into.ElementLength());
    const io::Range range{offset, into.ElementLength(), into.Data()};
    reader_->submit(check::whole(info[0], "id"), check::path(info[1]), range, info[4].ToBoolean());
  }

  Napi::Value cancel(const Napi::CallbackInfo& info) {
    return Napi::Boolean::New(info.Env(), reader_->cancel(check::whole(info[0], "id")));
  }

  void reopen(const Napi::CallbackInfo& info) { reader_->reopen(check::path(info[0])); }

  void close(const Napi::CallbackInfo&) { reader_->close(); }

  std::shared_ptr<io::Reader> reader_;
};

// V8 starts a full collection whenever buffers have grown by 64 MB, so it would never stop while a cache fills. It is
// therefore told of slabs ahead of time, in larger steps, and each new slab is taken off that advance.
void offsetAgainstAdvance(Napi::Env env, int64_t byteLength) {
  constexpr int64_t kStepBytes = 1 << 30;
  thread_local int64_t advanceBytes = 0;
  const int64_t change = advanceBytes < byteLength ? kStepBytes : -byteLength;
  advanceBytes += change;
  Napi::MemoryManagement::AdjustExternalMemory(env, change);
}

Napi::Value allocateSlab(const Napi::CallbackInfo& info) {
  const size_t byteLength = check::whole(info[0], "byteLength");
  const std::shared_ptr<io::Slab> slab = io::Slab::allocate(byteLength);
  offsetAgainstAdvance(info.Env(), byteLength);
  // The finalizer's capture is the ArrayBuffer's share of the slab.
  return Napi::ArrayBuffer::New(info.Env(), slab->data(), byteLength, [slab](Napi::Env, void*) {});
}

std::shared_ptr<io::Slab> slabOf(const Napi::Value& buffer) {
  check::expect(buffer.IsArrayBuffer(), buffer, "an ArrayBuffer");
  return io::Slab::containing(static_cast<uint8_t*>(buffer.As<Napi::ArrayBuffer>().Data()));
}

void warmSlab(const Napi::CallbackInfo& info) {
  if (const auto slab = slabOf(info[0])) io::Warmer::warmLater(slab);
}

Napi::Value isSlabWarm(const Napi::CallbackInfo& info) {
  const auto slab = slabOf(info[0]);
  return Napi::Boolean::New(info.Env(), slab && slab->isWarm);
}

void discardSlab(const Napi::CallbackInfo& info) {
  if (const auto slab = slabOf(info[0])) slab->discard();
}

Napi::Value crc32c(const Napi::CallbackInfo& info) {
  const auto bytes = check::bytes(info[0]);
  return Napi::Number::New(info.Env(), io::crc32c(bytes.Data(), bytes.ElementLength()));
}

Napi::Value crc32cCombine(const Napi::CallbackInfo& info) {
  const auto crc = [&](int index) { return check::whole(info[index], "a CRC", 0, UINT32_MAX); };
  return Napi::Number::New(info.Env(), io::crc32cCombine(crc(0), crc(1), check::whole(info[2], "byteLength")));
}

void bypassCache(const Napi::CallbackInfo& info) { io::bypassCache(check::whole(info[0], "descriptor", 0, INT32_MAX)); }

class Eviction : public Napi::AsyncWorker {
 public:
  Eviction(Napi::Env env, std::string path) : AsyncWorker(env), done(env), path_(std::move(path)) {}

  const Napi::Promise::Deferred done;

 private:
  void Execute() override { error_ = io::evict(path_); }
  void OnOK() override { done.Resolve(Napi::Number::New(Env(), error_)); }

  const std::string path_;
  int error_ = 0;
};

Napi::Value evict(const Napi::CallbackInfo& info) {
  auto* const eviction = new Eviction(info.Env(), check::path(info[0]));
  eviction->Queue();
  return eviction->done.Promise();
}

Napi::Object initialize(Napi::Env env, Napi::Object exports) {
  exports["Reader"] = Reader::define(env);
  exports["allocateSlab"] = Napi::Function::New(env, allocateSlab);
  exports["warmSlab"] = Napi::Function::New(env, warmSlab);
  exports["isSlabWarm"] = Napi::Function::New(env, isSlabWarm);
  exports["discardSlab"] = Napi::Function::New(env, discardSlab);
  exports["crc32c"] = Napi::Function::New(env, crc32c);
  exports["crc32cCombine"] = Napi::Function::New(env, crc32cCombine);
  exports["includesByte"] = Napi::Function::New(env, io::ByteSearch::start);
  exports["bypassCache"] = Napi::Function::New(env, bypassCache);
  exports["evict"] = Napi::Function::New(env, evict);
  exports["macMemory"] = Napi::Function::New(env, io::macMemory);
  exports["macFootprint"] = Napi::Function::New(env, io::macFootprint);
  return exports;
}

}  // namespace

NODE_API_MODULE(io, initialize)
