#include "framework.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace k3::metal {

// Loading at run time is what lets this compile without Apple's SDK. dlsym also searches what Metal links to.
void* systemFunction(const char* name) {
  static void* const metal = [] {
    void* library = dlopen("/System/Library/Frameworks/Metal.framework/Metal", RTLD_LAZY | RTLD_LOCAL);
    if (!library) throw std::runtime_error(std::string("Cannot load Metal, which is part of macOS: ") + dlerror());
    return library;
  }();
  void* function = dlsym(metal, name);
  if (!function) throw std::runtime_error(std::string("Expected ") + name + " in Metal, found none. Update macOS.");
  return function;
}

void* messenger(const std::type_info&) {
  static void* const function = systemFunction("objc_msgSend");
  return function;
}

}  // namespace k3::metal
