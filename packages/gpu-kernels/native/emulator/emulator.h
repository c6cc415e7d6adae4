// Runs the GPU kernels on the CPU, for tests. src/emulated.test-support.ts compiles the kernels and links them in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "threads.h"

namespace k3::emulator {

// Null if there is none of that name.
const Kernel* find(const std::string& name);

// Returns when every threadgroup has ended. Any thread may call it, and calls take turns. It throws std::runtime_error
// if the kernel does what a GPU leaves undefined. `args` holds the kernel's argWords, and `pointers` its buffers.
// `byteLengths` says how far each pointer reaches, and bit i of `written` whether pointer i may be stored through. They
// matter to kernels that were compiled to check their accesses.
void run(const std::string& name, const void* args, void* const* pointers, const uint32_t groups[3],
         const size_t* byteLengths = nullptr, uint32_t written = ~0u);

}  // namespace k3::emulator
