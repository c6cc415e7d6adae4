#include "file-cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

namespace io {

std::shared_ptr<File> FileCache::get(const std::string& path) {
  {
    std::lock_guard lock(mutex_);
    const auto found = std::find_if(files_.begin(), files_.end(), [&](auto& file) { return file->path == path; });
    if (found != files_.end() && !(*found)->stale) {
      files_.splice(files_.begin(), files_, found);
      return files_.front();
    }
  }
  return open(path, true);
}

void FileCache::markStale(const std::string& path) {
  std::lock_guard lock(mutex_);
  for (const auto& file : files_) file->stale |= file->path == path;
}

std::shared_ptr<File> FileCache::reopenBuffered(const std::string& path) { return open(path, false); }

std::shared_ptr<File> FileCache::open(const std::string& path, bool direct) {
#ifdef __APPLE__
  const int descriptor = openDescriptor(path, 0);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category());
  direct = direct && fcntl(descriptor, F_NOCACHE, 1) != -1;
#else
  const int descriptor = openDescriptor(path, direct ? O_DIRECT : 0);
  if (descriptor < 0 && direct && (errno == EINVAL || errno == EOPNOTSUPP)) return open(path, false);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category());
  // Read-ahead would cache pages beyond the range that a read drops afterwards.
  if (!direct) posix_fadvise(descriptor, 0, 0, POSIX_FADV_RANDOM);
#endif
  ++openCount_;
  const std::shared_ptr<File> file(new File{path, descriptor, direct}, [this](File* unused) {
    close(unused->descriptor);
    ++closedCount_;
    --openCount_;
    delete unused;
  });
  forget(path);
  {
    std::lock_guard lock(mutex_);
    files_.push_front(file);
  }
  keepOnly(capacity_);
  return file;
}

int FileCache::openDescriptor(const std::string& path, int flags) {
  int waitedMs = 0;
  for (size_t closedBefore = closedCount_;;) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags);
    if (descriptor >= 0) return descriptor;
    if (errno == EINTR) continue;
    // Only time without progress counts: with few descriptors, a thread can lose many races in a row.
    if (std::exchange(closedBefore, closedCount_) != closedCount_) waitedMs = 0;
    // Our own reads in flight will free a descriptor. The rest of the process may not.
    const int patienceMs = openCount_ > 0 ? 5000 : 100;
    if ((errno != EMFILE && errno != ENFILE) || waitedMs >= patienceMs) return -1;
    // Stay smaller from now on, so that the rest of the process can open files too.
    capacity_ = std::clamp<size_t>(openCount_ / 2, 1, capacity_);
    clear();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ++waitedMs;
  }
}

void FileCache::keepOnly(size_t count, const std::string* exceptPath) {
  std::list<std::shared_ptr<File>> evicted;  // Declared first, so that its files close after the unlock.
  std::lock_guard lock(mutex_);
  size_t kept = 0;
  for (auto next = files_.begin(); next != files_.end();) {
    const auto file = next++;
    if (kept < count && !(exceptPath && (*file)->path == *exceptPath)) {
      ++kept;
    } else {
      evicted.splice(evicted.end(), files_, file);
    }
  }
}

}  // namespace io
