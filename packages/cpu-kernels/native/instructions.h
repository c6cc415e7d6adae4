// Each file in isa/ compiles the same kernels for one instruction set.
#pragma once

// Everything that the kernels use is included here, ahead of any target pragma. An inline function that is shared
// between files must not be compiled for instructions that the CPU may lack.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "decode.h"
#include "context.h"
#include "fp4.h"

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

struct Instructions {
  const char* name;
  Execute execute;
};

// What this CPU can run, best first.
std::vector<Instructions> supportedInstructions();

}  // namespace k3
