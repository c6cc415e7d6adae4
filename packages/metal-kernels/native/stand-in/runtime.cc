// Takes the place of metal/framework.cc: reference counts, pools, and the little of Foundation that the host uses.
#include "runtime.h"

#include <set>

namespace k3::metal {
namespace stand_in {
namespace {

thread_local std::vector<std::vector<Id>> pools;

void* pushPool() {
  std::lock_guard lock(mutex);
  if (scene.lost == "objc_autoreleasePoolPush") return nullptr;
  pools.emplace_back();
  return reinterpret_cast<void*>(pools.size());
}

void popPool(void* token) {
  std::lock_guard lock(mutex);
  if (!token) return;
  if (token != reinterpret_cast<void*>(pools.size())) record.violations.push_back("pools popped out of order");
  for (Id object : pools.back()) release(object);
  pools.pop_back();
}

Selector registerName(const char* name) {
  static std::set<std::string> names;
  std::lock_guard lock(mutex);
  return reinterpret_cast<Selector>(names.insert(name).first->c_str());
}

Id getClass(const char* name) {
  static std::map<std::string, Object> classes;
  std::lock_guard lock(mutex);
  Object& object = classes[name];
  object.kind = std::string("+") + name;
  return &object;
}

}  // namespace

void hold(Object& owner, Id object) {
  object->references++;
  owner.held.push_back(object);
}

void release(Id object) {
  if (object->references <= 0) return record.violations.push_back(object->kind + " released after its last release");
  if (--object->references > 0) return;
  object->dealloc();
  for (Id held : std::exchange(object->held, {})) release(held);
}

Id autorelease(Id object) {
  if (!pools.empty()) pools.back().push_back(object);
  return object;
}

Id textual(const std::string& kind, const std::string& text) {
  auto* object = make<Text>(kind);
  object->text = text;
  return autorelease(object);
}

const Method* findMethod(Id receiver, const char* name) {
  auto found = methods.find({receiver->kind, name});
  if (found == methods.end()) found = methods.find({"NSObjectProtocol", name});
  return found != methods.end() && scene.macOs >= found->second.sinceMacOs ? &found->second : nullptr;
}

const Method& checkMessage(Id receiver, const char* name) {
  require(receiver, "sent to nil");
  as(receiver, receiver->kind);
  // Any method may autorelease something inside.
  if (pools.empty()) record.violations.push_back(std::string(name) + " sent without an autorelease pool");
  const Method* method = findMethod(receiver, name);
  require(method, "is unknown to " + receiver->kind);
  return *method;
}

void defineFoundation() {
  define("NSObjectProtocol", "retain", [](Object& self) -> Id { return self.references++, &self; });
  define("NSObjectProtocol", "release", [](Object& self) { release(&self); });
  define("NSObjectProtocol", "respondsToSelector:", [](Object& self, Selector name) {
    return !!findMethod(&self, reinterpret_cast<const char*>(name));
  });
  define("+NSString", "stringWithUTF8String:", [](Object&, const char* text) { return textual("NSString", text); });
  define("NSString", "UTF8String", [](Text& self) { return self.text.c_str(); });
  define("NSError", "localizedDescription", [](Text& self) { return textual("NSString", self.text); });
  define("NSArray", "firstObject", [](Object& self) { return self.held.empty() ? nullptr : self.held[0]; });
  define("+NSProcessInfo", "processInfo", [](Object&) { return autorelease(make("NSProcessInfo")); });
  define("NSProcessInfo", "operatingSystemVersionString",
         [](Object&) { return textual("NSString", "Version " + std::to_string(int(scene.macOs)) + ".0"); });
  define("NSProcessInfo", "isOperatingSystemAtLeastVersion:", [](Object&, NSOperatingSystemVersion version) {
    return scene.macOs >= version.major;
  });
}

}  // namespace stand_in

void* systemFunction(const char* name) {
  using namespace stand_in;
  static const std::map<std::string, void*> functions{
      {"objc_autoreleasePoolPush", reinterpret_cast<void*>(&pushPool)},
      {"objc_autoreleasePoolPop", reinterpret_cast<void*>(&popPool)},
      {"sel_registerName", reinterpret_cast<void*>(&registerName)},
      {"objc_getClass", reinterpret_cast<void*>(&getClass)},
      {"MTLCopyAllDevices", reinterpret_cast<void*>(&copyAllDevices)},
  };
  return functions.at(name);
}

void* messenger(const std::type_info& signature) {
  const auto found = stand_in::messengers.find(signature);
  stand_in::require(found != stand_in::messengers.end(), std::string("no method has the types ") + signature.name());
  return found->second;
}

}  // namespace k3::metal
