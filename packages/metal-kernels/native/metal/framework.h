// All that the host takes from the system. Tests link a stand-in in place of framework.cc.
#pragma once

#include <typeinfo>

namespace k3::metal {

// A C function of Metal or of the Objective-C runtime. Throws where there is no Metal.
void* systemFunction(const char* name);

// objc_msgSend. The system ignores the signature that it will be called with; the stand-in checks it.
void* messenger(const std::type_info& signature);

}  // namespace k3::metal
