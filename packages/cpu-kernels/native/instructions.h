// Each file in isa/ compiles the same kernels for one instruction set.
#pragma once

// Everything that the kernels use is included here, ahead of any target pragma. An inline function that is shared
// between files must not be compiled for instructions that the CPU may lack.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "commands.h"
#include "context.h"
#include "fp4.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#define K3_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define K3_BEGIN_TARGET(features) \
  K3_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define K3_END_TARGET K3_PRAGMA(clang attribute pop)
#else
#define K3_BEGIN_TARGET(features) K3_PRAGMA(GCC push_options) K3_PRAGMA(GCC target(features))
#define K3_END_TARGET K3_PRAGMA(GCC pop_options)
#endif

#define K3_INLINE inline __attribute__((always_inline))
// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define K3_UNROLL K3_PRAGMA(GCC unroll 16)
// A short loop that is unrolled first is not vectorized.
#define K3_ROLLED K3_PRAGMA(GCC unroll 1)

namespace k3 {

using Execute = void (*)(const Command&, Context&);

namespace avx512 {
void execute(const Command&, Context&);
}
namespace avx2 {
void execute(const Command&, Context&);
}
namespace neon {
void execute(const Command&, Context&);
}
namespace portable {
void execute(const Command&, Context&);
}

template <Execute execute>
void executeWithVnni(const Command& command, Context& context) {
  context.hasVnni = true;
  execute(command, context);
}

struct Instructions {
  const char* name;
  Execute execute;
};

// What this CPU can run, best first.
inline std::vector<Instructions> supportedInstructions() {
  std::vector<Instructions> found;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")) {
      if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi")) {
        found.push_back({"avx512-vnni", executeWithVnni<avx512::execute>});
      }
      found.push_back({"avx512", avx512::execute});
    }
    // Only the newest compilers know AVX-VNNI by name.
    if (unsigned eax, other; __get_cpuid_count(7, 1, &eax, &other, &other, &other) && eax & 1 << 4) {
      found.push_back({"avx2-vnni", executeWithVnni<avx2::execute>});
    }
    found.push_back({"avx2", avx2::execute});
  }
#elif defined(__aarch64__) && defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) found.push_back({"neon", neon::execute});
#elif defined(__aarch64__) && defined(__APPLE__)
  found.push_back({"neon", neon::execute});  // Every Apple Silicon Mac has the dot product.
#endif
  found.push_back({"portable", portable::execute});
  return found;
}

}  // namespace k3
