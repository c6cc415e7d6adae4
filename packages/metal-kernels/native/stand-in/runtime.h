// A strict stand-in for the Objective-C runtime, so that the Metal host can be tested on any system.
#pragma once

#include <any>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <typeindex>
#include <utility>
#include <vector>

#include "../metal/objc.h"

namespace k3::metal {

// Its memory is never freed, so that a use after the last release is seen.
struct Object {
  virtual ~Object() = default;
  virtual void dealloc() {}
  // The class or protocol, as Apple names it. A class object's begins with "+".
  std::string kind;
  int references = 1;
  // Released with this object.
  std::vector<Id> held;
};

namespace stand_in {

// The Mac that is played, and what goes wrong on it.
struct Scene {
  double macOs = 15, devices = 1, unifiedMemory = 1, metal3 = 1, simdWidth = 32, maxThreads = 1024;
  double pageBytes = 16384, maxBufferBytes = 1 << 30, workingSetBytes = 4.0 * (1 << 30);
  double runsKernels = 1, failingCommandBuffer = -1;
  // `refused` returns nil. `lost` is treated as if the host had never sent it, which plants a fault in the host.
  std::string compileError, refused, lost;
};

struct Record {
  std::vector<std::string> violations;
  std::map<std::string, size_t> sent;
  // Of each committed command buffer.
  std::vector<size_t> dispatches;
  size_t unwiredBindings = 0, inFlight = 0, mostInFlight = 0;
  // Calls that add to, take from or commit a residency set.
  size_t residencyChanges = 0;
};

// The mutex guards all state of the stand-in.
inline std::mutex mutex;
inline Scene scene;
inline Record record;
inline std::vector<Id> objects;

struct Violation : std::logic_error {
  using logic_error::logic_error;
};

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw Violation(otherwise);
}

template <class T = Object>
T* make(const std::string& kind) {
  T* object = new T;
  object->kind = kind;
  objects.push_back(object);
  return object;
}

template <class T = Object>
T& as(Id object, const std::string& kind) {
  require(object && object->kind == kind, "expected " + kind + ", found " + (object ? object->kind : "nil"));
  require(object->references > 0, kind + " used after its last release");
  return static_cast<T&>(*object);
}

void hold(Object& owner, Id object);
void release(Id object);
Id autorelease(Id object);

struct Method {
  std::any body;
  double sinceMacOs;
};

// By receiver and selector.
inline std::map<std::pair<std::string, std::string>, Method> methods;
inline std::map<std::type_index, void*> messengers;

const Method* findMethod(Id receiver, const char* name);
const Method& checkMessage(Id receiver, const char* name);

template <class Result, class... Args>
Result deliver(Id receiver, Selector selector, Args... args) {
  std::lock_guard lock(mutex);
  const char* name = reinterpret_cast<const char*>(selector);
  try {
    const auto* body = std::any_cast<std::function<Result(Id, Args...)>>(&checkMessage(receiver, name).body);
    require(body, "wrong argument or result types");
    record.sent[name]++;
    if (name != scene.lost && name != scene.refused) return (*body)(receiver, args...);
    if constexpr (std::is_same_v<Result, Id>) return name == scene.lost ? receiver : nullptr;
  } catch (const Violation& violation) {
    record.violations.push_back(std::string(name) + " " + violation.what());
  }
  return Result();
}

template <class Result, class Self, class... Args>
void defineTyped(const char* kind, const char* name, std::function<Result(Self&, Args...)> body, double sinceMacOs) {
  std::function<Result(Id, Args...)> untyped = [body](Id self, Args... args) {
    return body(static_cast<Self&>(*self), args...);
  };
  methods[{kind, name}] = {untyped, sinceMacOs};
  messengers[typeid(Result(Id, Selector, Args...))] = reinterpret_cast<void*>(&deliver<Result, Args...>);
}

// The types of `body` are the method's, after a reference to the receiver.
template <class Body>
void define(const char* kind, const char* name, Body body, double sinceMacOs = 0) {
  defineTyped(kind, name, std::function(body), sinceMacOs);
}

struct Text : Object {
  std::string text;
};

// An autoreleased NSString or NSError.
Id textual(const std::string& kind, const std::string& text);

void defineFoundation();
void defineDevice();
void defineCommands();
Id copyAllDevices();

}  // namespace stand_in
}  // namespace k3::metal
