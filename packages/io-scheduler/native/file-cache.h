// A bounded set of open files. No lock is held across open() or close(), since either can stall.
#pragma once
#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>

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
  std::shared_ptr<File> get(const std::string& path);
  std::shared_ptr<File> reopenBuffered(const std::string& path);

  // Closes nothing, so the event loop may call it.
  void markStale(const std::string& path);
  void forget(const std::string& path) { keepOnly(SIZE_MAX, &path); }
  void clear() { keepOnly(0); }

 private:
  std::shared_ptr<File> open(const std::string& path, bool direct);
  int openDescriptor(const std::string& path, int flags);
  void keepOnly(size_t count, const std::string* exceptPath = nullptr);

  std::mutex mutex_;
  std::atomic<size_t> capacity_;
  std::atomic<size_t> openCount_{0};
  std::atomic<size_t> closedCount_{0};
  std::list<std::shared_ptr<File>> files_;  // Most recently used first.
};

}  // namespace io
