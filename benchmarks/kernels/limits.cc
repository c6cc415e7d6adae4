// Measures what no kernel can pass. Arguments: threads, bytes to read.
// Prints the bytes read from memory a second, the int8 multiply-adds a second, and the instruction that did them.
#include <immintrin.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

namespace {

// Each multiply is volatile assembly, so that the compiler can neither hoist nor merge them.
#if defined(__AVX512BW__)
using Vector = __m512i;
#else
using Vector = __m256i;
#endif
#if defined(__AVX512VNNI__)
#define MULTIPLY "vpdpbusd"
#elif defined(__AVXVNNI__)
#define MULTIPLY "%{vex%} vpdpbusd"
#else
#define MULTIPLY "vpmaddubsw"
#endif

constexpr size_t kChains = 12;  // Enough to hide the multiply's latency, and few enough for 16 registers.
constexpr size_t kTurns = 10'000'000;

// Named variables stay in registers, where an array's elements would be stored after every multiply.
void Multiply() {
  Vector a{}, b{}, c{}, d{}, e{}, f{}, g{}, h{}, i{}, j{}, k{}, l{};
  const Vector operand = Vector{} + 0x0103050709020406;
#define STEP(sum) asm volatile(MULTIPLY " %1, %1, %0" : "+v"(sum) : "v"(operand));
  for (size_t turn = 0; turn < kTurns; turn++) {
    STEP(a) STEP(b) STEP(c) STEP(d) STEP(e) STEP(f) STEP(g) STEP(h) STEP(i) STEP(j) STEP(k) STEP(l)
  }
}

// One core needs several streams, or prefetches, to keep all its cache misses in flight.
void Read(const char* bytes, size_t count, size_t streams, size_t prefetch_bytes) {
  const size_t stream_bytes = count / streams / 64 * 64;
  Vector sum = {};
  for (size_t offset = 0; offset < stream_bytes; offset += 64) {
    for (size_t stream = 0; stream < streams; stream++) {
      const char* line = bytes + stream * stream_bytes + offset;
      if (prefetch_bytes) __builtin_prefetch(line + prefetch_bytes);
      for (size_t i = 0; i < 64; i += sizeof(Vector)) sum ^= *reinterpret_cast<const Vector*>(line + i);
    }
  }
  asm volatile("" : : "v"(sum));
}

template <typename Work>
double BestSeconds(size_t threads, Work work) {
  double best = 1e9;
  for (int attempt = 0; attempt < 3; attempt++) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> others;
    for (size_t thread = 1; thread < threads; thread++) others.emplace_back(work, thread);
    work(0);
    for (auto& other : others) other.join();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return fputs("Expected 2 arguments. This program is started by run.ts.\n", stderr), 1;
  const size_t threads = atol(argv[1]);
  const size_t share = atol(argv[2]) / threads / 4096 * 4096;
  void* mapped = mmap(nullptr, share * threads, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return perror("mmap"), 1;
  madvise(mapped, share * threads, MADV_HUGEPAGE);
  const char* bytes = static_cast<char*>(memset(mapped, 1, share * threads));

  double read_seconds = 1e9;
  for (size_t streams : {1, 2, 4, 8}) {
    for (size_t prefetch_bytes : {0, 1024}) {
      auto work = [&](size_t thread) { Read(bytes + thread * share, share, streams, prefetch_bytes); };
      read_seconds = std::min(read_seconds, BestSeconds(threads, work));
    }
  }
  const double multiply_seconds = BestSeconds(threads, [](size_t) { Multiply(); });
  printf("%.0f %.0f %zu-bit %s\n", share * threads / read_seconds,
         threads * kTurns * kChains * sizeof(Vector) / multiply_seconds, sizeof(Vector) * 8, strstr(MULTIPLY, "vp"));
}
