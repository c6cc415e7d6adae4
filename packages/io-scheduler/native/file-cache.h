// A bounded set of open files. No lock is held across open() or close(), since either can stall.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

namespace io {

struct File {
  std::string path;
  int descriptor;
  // False where the file system refused to bypass the page cache.
  bool direct;
  // Guarded by the cache's lock.
  bool stale = false;
};

class FileCache {
 public:
  explicit FileCache(size_t capacity) : capacity_(capacity) {}

  // These two throw std::system_error. An evicted file closes when its last reader lets go.
  std::shared_ptr<File> get(const std::string& path) {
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

  std::shared_ptr<File> reopenBuffered(const std::string& path) { return open(path, false); }

  // Closes nothing, so the event loop may call it.
  void markStale(const std::string& path) {
    std::lock_guard lock(mutex_);
    for (const auto& file : files_) file->stale |= file->path == path;
  }

  void forget(const std::string& path) { keepOnly(SIZE_MAX, &path); }
  void clear() { keepOnly(0); }

 private:
  std::shared_ptr<File> open(const std::string& path, bool direct) {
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

  int openDescriptor(const std::string& path, int flags) {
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

  void keepOnly(size_t count, const std::string* exceptPath = nullptr) {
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

  std::mutex mutex_;
  std::atomic<size_t> capacity_;
  std::atomic<size_t> openCount_{0};
  std::atomic<size_t> closedCount_{0};
  std::list<std::shared_ptr<File>> files_;  // Most recently used first.
};

}  // namespace io
