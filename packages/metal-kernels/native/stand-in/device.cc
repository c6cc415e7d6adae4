// The stand-in's device, and what it makes: libraries, pipelines, buffers and residency sets.
#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "metal.h"

namespace k3::metal::stand_in {
namespace {

struct Options : Object {
  bool safeMath = false, preciseFunctions = false;
  NSUInteger languageVersion = 0;
};

Id named(const std::string& kind, const std::string& text) {
  auto* object = make<Text>(kind);
  object->text = text;
  return object;
}

FakeBuffer* makeBuffer(NSUInteger length, NSUInteger options) {
  require(length > 0 && length <= scene.maxBufferBytes, "length is 0 or over maxBufferLength");
  require(options == 0, "options are not shared storage with hazard tracking");
  auto* buffer = make<FakeBuffer>("MTLBuffer");
  buffer->byteLength = length;
  return buffer;
}

void defineCompiler() {
  const char* options = "MTLCompileOptions";
  define("+MTLCompileOptions", "new", [=](Object&) -> Id { return make<Options>(options); });
  define(options, "setLanguageVersion:", [](Options& self, NSUInteger version) { self.languageVersion = version; });
  define(options, "setFastMathEnabled:", [](Options& self, bool on) { self.safeMath = self.preciseFunctions = !on; });
  define(options, "setMathMode:", [](Options& self, NSInteger mode) { self.safeMath = mode == 0; }, 15);
  define(
      options, "setMathFloatingPointFunctions:", [](Options& self, NSInteger set) { self.preciseFunctions = set == 1; },
      15);

  define("MTLDevice", "newLibraryWithSource:options:error:", [=](Object&, Id source, Id given, Id* error) -> Id {
    const auto& chosen = as<Options>(given, options);
    require(chosen.safeMath && chosen.preciseFunctions, "with fast math");
    require(chosen.languageVersion != 0, "without a language version");
    const bool fails = !scene.compileError.empty();
    *error = textual("NSError", fails ? scene.compileError : "Compilation succeeded with: a warning");
    return fails ? nullptr : named("MTLLibrary", as<Text>(source, "NSString").text);
  });
  define("MTLLibrary", "newFunctionWithName:", [](Text& self, Id string) -> Id {
    const std::string& name = as<Text>(string, "NSString").text;
    return self.text.find("kernel void " + name + "(") == std::string::npos ? nullptr : named("MTLFunction", name);
  });
  define("MTLDevice", "newComputePipelineStateWithFunction:error:", [](Object&, Id function, Id*) {
    return named("MTLComputePipelineState", as<Text>(function, "MTLFunction").text);
  });
  define("MTLComputePipelineState", "threadExecutionWidth", [](Object&) { return NSUInteger(scene.simdWidth); });
  define("MTLComputePipelineState", "maxTotalThreadsPerThreadgroup",
         [](Object&) { return NSUInteger(scene.maxThreads); });
}

void defineBuffers() {
  define("MTLDevice", "newBufferWithLength:options:", [](Object&, NSUInteger length, NSUInteger options) -> Id {
    FakeBuffer* buffer = makeBuffer(length, options);
    buffer->data = static_cast<uint8_t*>(std::calloc(length, 1));
    return buffer;
  });
  define("MTLDevice", "newBufferWithBytesNoCopy:length:options:deallocator:",
         [](Object&, void* data, NSUInteger length, NSUInteger options, Id) -> Id {
           require((reinterpret_cast<uintptr_t>(data) | length) % size_t(scene.pageBytes) == 0, "is not whole pages");
           FakeBuffer* buffer = makeBuffer(length, options);
           buffer->data = static_cast<uint8_t*>(data);
           buffer->noCopy = true;
           return buffer;
         });
  define("MTLBuffer", "contents", [](FakeBuffer& self) -> void* { return self.data; });
  define("MTLBuffer", "setPurgeableState:", [](FakeBuffer& self, NSUInteger state) -> NSUInteger {
    require(!self.noCopy && (state == 2 || state == 4), "is not non-volatile or empty, on Metal's own memory");
    require(self.references == 1, "while a command buffer or a residency set holds the buffer");
    if (state == 4) std::memset(self.data, 0xa5, self.byteLength);
    return std::exchange(self.purged, state == 4) ? 4 : 2;
  });
}

void changeResidency() {
  record.residencyChanges++;
  if (record.inFlight > 0) record.violations.push_back("a residency set changed beside running work");
}

void defineResidency() {
  const auto since15 = [](const char* kind, const char* name, auto body) { define(kind, name, body, 15); };
  since15("+MTLResidencySetDescriptor", "new", [](Object&) { return make("MTLResidencySetDescriptor"); });
  since15("MTLDevice", "newResidencySetWithDescriptor:error:", [](Object&, Id descriptor, Id*) -> Id {
    as(descriptor, "MTLResidencySetDescriptor");
    require(scene.metal3, "on a GPU without them");
    return make<ResidencySet>("MTLResidencySet");
  });
  const char* set = "MTLResidencySet";
  since15(set, "addAllocation:", [](ResidencySet& self, Id buffer) {
    changeResidency();
    self.wanted.insert(&as(buffer, "MTLBuffer"));
  });
  since15(set, "removeAllocation:", [](ResidencySet& self, Id buffer) {
    changeResidency();
    require(self.wanted.erase(buffer), "of a stranger");
  });
  since15(set, "commit", [](ResidencySet& self) {
    changeResidency();
    const std::vector<Id> before = std::exchange(self.held, {});
    for (Id buffer : self.wanted) hold(self, &as(buffer, "MTLBuffer"));
    for (Id buffer : before) release(buffer);
  });
  since15(set, "requestResidency", [](ResidencySet& self) { self.requested = true; });
  since15(set, "endResidency", [](ResidencySet& self) { self.requested = false; });
  since15("MTLCommandQueue", "addResidencySet:", [=](Queue& self, Id added) {
    require(self.held.size() < 32, "for the 33rd time");
    hold(self, &as(added, set));
  });
  since15("MTLCommandQueue", "removeResidencySet:", [](Queue& self, Id removed) {
    const auto found = std::find(self.held.begin(), self.held.end(), removed);
    require(found != self.held.end(), "of a stranger");
    self.held.erase(found);
    release(removed);
  });
}

}  // namespace

Id copyAllDevices() {
  std::lock_guard lock(mutex);
  if (!std::getenv("AGX_RELAX_CDM_CTXSTORE_TIMEOUT")) record.violations.push_back("the watchdog is not relaxed");
  Id array = make("NSArray");
  if (scene.devices) array->held.push_back(make("MTLDevice"));
  return array;
}

void defineDevice() {
  define("MTLDevice", "name", [](Object&) { return textual("NSString", "Stand-in GPU"); });
  define("MTLDevice", "hasUnifiedMemory", [](Object&) { return scene.unifiedMemory != 0; });
  define("MTLDevice", "supportsFamily:", [](Object&, NSInteger family) { return family == 5001 && scene.metal3; });
  define("MTLDevice", "maxBufferLength", [](Object&) { return NSUInteger(scene.maxBufferBytes); });
  define("MTLDevice", "recommendedMaxWorkingSetSize", [](Object&) { return uint64_t(scene.workingSetBytes); });
  define("MTLDevice", "newCommandQueue", [](Object&) -> Id { return make<Queue>("MTLCommandQueue"); });
  defineCompiler();
  defineBuffers();
  defineResidency();
}

}  // namespace k3::metal::stand_in
