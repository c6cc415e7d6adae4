// Objective-C from plain C++: messages, ownership and autorelease pools.
#pragma once

#include <memory>
#include <string>

#include "framework.h"

namespace k3::metal {

using Id = struct Object*;
using Selector = const struct SelectorName*;
using NSInteger = long;
using NSUInteger = unsigned long;

struct MTLSize {
  NSUInteger width, height, depth;
};
struct NSOperatingSystemVersion {
  NSInteger major, minor, patch;
};

template <class Function>
Function* systemFunction(const char* name) {
  return reinterpret_cast<Function*>(systemFunction(name));
}

inline Selector selector(const char* name) {
  static const auto registerName = systemFunction<Selector(const char*)>("sel_registerName");
  return registerName(name);
}

inline Id classNamed(const char* name) { return systemFunction<Id(const char*)>("objc_getClass")(name); }

// The arguments' types must be exactly the method's: on arm64 objc_msgSend cannot be called as a variadic function.
template <class Result = void, class... Args>
Result send(Id receiver, const char* name, Args... args) {
  using Method = Result(Id, Selector, Args...);
  return reinterpret_cast<Method*>(messenger(typeid(Method)))(receiver, selector(name), args...);
}

// An unknown selector would abort the process.
inline bool responds(Id receiver, const char* name) {
  return send<bool>(receiver, "respondsToSelector:", selector(name));
}

// Node's threads have no autorelease pool, so every way into the host begins with one.
class Pool {
 public:
  Pool() {
    static const auto push = systemFunction<void*()>("objc_autoreleasePoolPush");
    token_ = push();
  }
  ~Pool() {
    static const auto pop = systemFunction<void(void*)>("objc_autoreleasePoolPop");
    pop(token_);
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

 private:
  void* token_;
};

struct Release {
  void operator()(Id object) const {
    Pool pool;
    send(object, "release");
  }
};

// Takes over the result of a `new…` or `Copy…` call.
using Owned = std::unique_ptr<Object, Release>;

// Keeps an object beyond the present pool.
inline Owned retain(Id object) { return Owned(object ? send<Id>(object, "retain") : nullptr); }

inline Id toNSString(const std::string& text) {
  return send<Id>(classNamed("NSString"), "stringWithUTF8String:", text.c_str());
}

inline std::string fromNSString(Id string) {
  const char* text = string ? send<const char*>(string, "UTF8String") : nullptr;
  return text ? text : "";
}

inline std::string describeError(Id error) {
  return error ? fromNSString(send<Id>(error, "localizedDescription")) : "Metal gave no reason.";
}

}  // namespace k3::metal
