// Preloaded by the tests to make the C library misbehave as K3_TEST_FAULT says, on files named *.bin. Linux only.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool fault(const char* name) { return std::strcmp(std::getenv("K3_TEST_FAULT"), name) == 0; }

int fail(int error) {
  errno = error;
  return -1;
}

}  // namespace

extern "C" int open(const char* path, int flags, ...) {
  static const auto real = reinterpret_cast<int (*)(const char*, int, ...)>(dlsym(RTLD_NEXT, "open"));
  va_list rest;
  va_start(rest, flags);
  const int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  if (!std::strstr(path, ".bin")) return real(path, flags, mode);
  static std::atomic<int> calls;
  if (fault("refuse-open") && flags & O_DIRECT) return fail(EINVAL);
  if (fault("interrupt") && calls++ % 2 == 0) return fail(EINTR);
  if (fault("io-error")) std::puts("open"), std::fflush(stdout);
  return real(path, flags, mode);
}

extern "C" ssize_t preadv(int descriptor, const iovec* segments, int count, off_t offset) {
  static const auto real = reinterpret_cast<decltype(&preadv)>(dlsym(RTLD_NEXT, "preadv"));
  static std::atomic<int> calls;
  const int call = calls++;
  if (fault("refuse-read") && fcntl(descriptor, F_GETFL) & O_DIRECT) return fail(EINVAL);
  if (fault("interrupt") && call % 2 == 0) return fail(EINTR);
  if (fault("io-error") && call == 1) return fail(EIO);
  if (fault("slow")) usleep(300'000);
  if (fault("log")) {
    for (int i = 0; i < count; ++i) std::printf(i + 1 < count ? "%zu " : "%zu\n", segments[i].iov_len);
    std::fflush(stdout);
  }
  if (!fault("short") && !fault("ragged")) return real(descriptor, segments, count, offset);
  const iovec first{segments[0].iov_base, std::min<size_t>(segments[0].iov_len, 8192)};
  const ssize_t bytesRead = real(descriptor, &first, 1, offset);
  return fault("ragged") ? std::min<ssize_t>(bytesRead, 1001) : bytesRead;
}
