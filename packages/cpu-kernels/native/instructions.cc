#include "instructions.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace k3 {

std::vector<Instructions> supportedInstructions() {
  std::vector<Instructions> found;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")) {
      found.push_back({"avx512", avx512::execute});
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
