// One drive's queue and threads. The threads are detached and share ownership, so nothing ever joins a stalled one.
#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <shared_mutex>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "crc32c.h"
#include "image.h"
#include "pacing.h"
#include "read-range.h"
#include "slab.h"

namespace io {

class Reader : public std::enable_shared_from_this<Reader> {
 public:
  // Neither callback may block. `onFinished` comes once, after close() and after the last outcome.
  struct Listener {
    std::function<void(const Outcome&)> onOutcome;
    std::function<void()> onFinished;
  };

  // With a rate it simulates a drive: it holds its files in memory, and every read starts when it is submitted.
  Reader(size_t maxThreads, size_t maxOpenFiles, std::optional<double> pacedBytesPerSecond)
      : maxThreads_(maxThreads), files_(maxOpenFiles), timeline_(pacedBytesPerSecond) {}

  void listen(Listener listener) { listener_ = std::move(listener); }

  void submit(int64_t id, std::string path, const Range& range, bool checksum) {
    const std::shared_ptr<Slab> slab = Slab::containing(range.into);
    {
      std::lock_guard lock(mutex_);
      // The listener may be gone.
      if (closed_) throw std::logic_error("Expected an open reader, found a closed one.");
      if (timeline_) {
        const auto whole = std::make_shared<PacedRead>(range, timeline_->reserve(Clock::now(), range.byteLength));
        for (size_t i = 0; i < whole->chunks.size(); ++i)
          enqueue({id, path, whole->chunks[i], checksum, slab, whole, i});
      } else {
        enqueue({id, std::move(path), range, checksum, slab, nullptr, 0});
      }
    }
    requested_.notify_one();
  }

  // True if the read had not started. It then has no outcome.
  bool cancel(int64_t id) {
    std::lock_guard lock(mutex_);
    const auto found = std::find_if(queue_.begin(), queue_.end(), [id](auto& request) { return request.id == id; });
    if (found == queue_.end() || found->whole) return false;
    queue_.erase(found);
    return true;
  }

  // Reads that start from now on open the file again.
  void reopen(const std::string& path) { files_.markStale(path); }

  // Drops the queue. Reads that have started still report.
  void close() {
    std::lock_guard lock(mutex_);
    if (closed_) return;
    closed_ = true;
    if (!timeline_) queue_.clear();
    requested_.notify_all();
    if (threads_ == 0 && !abandoned_) listener_.onFinished();
  }

  // The JavaScript environment is going away, and its memory with it: stop copying and stop reporting.
  void abandon() {
    {
      std::scoped_lock lock(copying_, mutex_);
      abandoned_ = true;
    }
    close();
    // The kernel may be writing to memory that is about to be freed. A healthy read ends well within this time.
    std::unique_lock lock(mutex_);
    unownedReadEnded_.wait_for(lock, std::chrono::seconds(1), [this] { return unownedReads_ == 0; });
  }

 private:
  struct Request {
    int64_t id;
    std::string path;
    Range range;
    bool checksum;
    std::shared_ptr<Slab> slab;        // Null for memory that we cannot keep alive.
    std::shared_ptr<PacedRead> whole;  // Set if this is a chunk of a paced read.
    size_t chunk;
  };

  void enqueue(Request request) {
    if (threads_ < maxThreads_ && busyThreads_ + queue_.size() >= threads_) {
      try {
        std::thread([self = shared_from_this()] { self->work(); }).detach();
        ++threads_;
      } catch (const std::system_error&) {
        if (threads_ == 0) throw;  // Otherwise the threads that we have will do.
      }
    }
    queue_.push_back(std::move(request));
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      requested_.wait(lock, [this] { return closed_ || !queue_.empty(); });
      if (abandoned_ || queue_.empty()) break;
      Request request = std::move(queue_.front());
      queue_.pop_front();
      const bool unowned = !request.slab && isZeroCopy(request.range);
      unownedReads_ += unowned;
      ++busyThreads_;
      // Waking a thread is slow in a virtual machine, so the threads wake each other and spare the event loop.
      const bool wakesNext = request.whole && !queue_.empty();

      lock.unlock();
      if (wakesNext) requested_.notify_one();
      std::optional<Outcome> outcome = attempt(request);
      request.slab.reset();
      if (request.whole) outcome = request.whole->finish(request.chunk, *outcome);
      lock.lock();

      if (unowned && --unownedReads_ == 0) unownedReadEnded_.notify_all();
      if (outcome && request.whole) reportOnTime(*outcome, request.whole->end, lock);
      else if (outcome && !abandoned_) listener_.onOutcome(*outcome);
      --busyThreads_;
    }
    // Files are closed here because close() can stall too.
    lock.unlock();
    files_.clear();
    lock.lock();
    if (--threads_ == 0 && !abandoned_) listener_.onFinished();
  }

  // One thread waits for the reserved ends of all reads that have been copied, so that the others can copy ahead.
  void reportOnTime(const Outcome& outcome, Clock::time_point end, std::unique_lock<std::mutex>& lock) {
    const bool isAwaited = !copied_.empty();
    const auto added = copied_.emplace(end, outcome);
    if (isAwaited) {
      if (added == copied_.begin()) earlierCopied_.notify_one();
      return;
    }
    while (!copied_.empty()) {
      const auto next = copied_.begin();
      const Clock::time_point now = Clock::now();
      if (now >= next->first) {
        if (!abandoned_) listener_.onOutcome(next->second);
        copied_.erase(next);
      } else if (now < next->first - kSpinTime) {
        earlierCopied_.wait_until(lock, next->first - kSpinTime);
      } else {
        lock.unlock();
        while (Clock::now() < next->first) std::this_thread::yield();
        lock.lock();
      }
    }
  }

  Outcome attempt(const Request& request) {
    int error = kEndOfFile;
    try {
      if (const auto outcome = request.whole ? simulate(request) : perform(request)) return *outcome;
    } catch (const std::system_error& failure) {
      error = failure.code().value();
    } catch (const std::bad_alloc&) {
      error = ENOMEM;
    }
    // The descriptor may belong to a drive that was unplugged, or to a file that has been replaced.
    files_.forget(request.path);
    return {request.id, error, false, std::nullopt};
  }

  // These two give nothing if the file ends inside the range.
  std::optional<Outcome> perform(const Request& request) {
    const Copy copy = [this](uint8_t* to, const uint8_t* from, size_t byteLength) {
      std::shared_lock lock(copying_);
      if (!abandoned_) std::memcpy(to, from, byteLength);
    };
    std::shared_ptr<File> file = files_.get(request.path);
    try {
      if (!readRange(*file, request.range, copy)) return {};
    } catch (const std::system_error& failure) {
      // Some file systems accept O_DIRECT at open and refuse the read.
      const int code = failure.code().value();
      if (!file->direct || (code != EINVAL && code != EOPNOTSUPP)) throw;
      file.reset();
      file = files_.reopenBuffered(request.path);
      if (!readRange(*file, request.range, copy)) return {};
    }
    return Outcome{request.id, 0, !file->direct, checksumOf(request)};
  }

  std::optional<Outcome> simulate(const Request& request) {
    const uint8_t* const from = imageOf(request.path).find(request.range);
    if (!from) return {};
    Outcome outcome{request.id, 0, false, std::nullopt};
    // The checksum comes first, and so brings the chunk into the core's cache for the copy.
    if (request.checksum) outcome.checksum = crc32c(from, request.range.byteLength);
    std::shared_lock lock(copying_);
    if (!abandoned_) copyUncached(request.range.into, from, request.range.byteLength);
    return outcome;
  }

  const Image& imageOf(const std::string& path) {
    std::lock_guard lock(imagesMutex_);
    std::shared_ptr<Image>& image = images_[path];
    if (!image) image = Image::of(path);
    return *image;
  }

  std::optional<uint32_t> checksumOf(const Request& request) {
    if (!request.checksum) return std::nullopt;
    // Like a copy, this must not touch memory that went away with its JavaScript environment.
    std::shared_lock lock(copying_);
    if (abandoned_) return std::nullopt;
    return crc32c(request.range.into, request.range.byteLength);
  }

  const size_t maxThreads_;
  FileCache files_;
  Listener listener_;

  std::mutex mutex_;
  std::condition_variable requested_;
  std::condition_variable unownedReadEnded_;
  std::deque<Request> queue_;
  std::optional<Timeline> timeline_;
  std::multimap<Clock::time_point, Outcome> copied_;
  std::condition_variable earlierCopied_;
  size_t threads_ = 0;
  size_t busyThreads_ = 0;
  size_t unownedReads_ = 0;
  bool closed_ = false;

  std::mutex imagesMutex_;
  std::map<std::string, std::shared_ptr<Image>> images_;

  std::shared_mutex copying_;
  bool abandoned_ = false;  // Written under both locks.
};

}  // namespace io
