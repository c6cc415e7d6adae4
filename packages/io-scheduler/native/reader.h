// One drive's queue and threads. The threads are detached and share ownership, so nothing ever joins a stalled one.
#pragma once
#include <condition_variable>
#include <deque>
#include <map>
#include <optional>
#include <shared_mutex>

#include "image.h"
#include "outcome.h"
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
      : maxThreads_(maxThreads),
        files_(maxOpenFiles),
        timeline_(pacedBytesPerSecond) {}

  void listen(Listener listener) { listener_ = std::move(listener); }
  void submit(int64_t id, std::string path, const Range& range, bool checksum);
  // True if the read had not started. It then has no outcome.
  bool cancel(int64_t id);
  // Reads that start from now on open the file again.
  void reopen(const std::string& path) { files_.markStale(path); }
  // Drops the queue. Reads that have started still report.
  void close();
  // The JavaScript environment is going away, and its memory with it: stop copying and stop reporting.
  void abandon();

 private:
  struct Request {
    int64_t id;
    std::string path;
    Range range;
    bool checksum;
    std::shared_ptr<Slab> slab;  // Null for memory that we cannot keep alive.
    std::shared_ptr<PacedRead> whole;  // Set if this is a chunk of a paced read.
    size_t chunk;
  };

  void enqueue(Request request);
  void work();
  Outcome perform(const Request& request);
  Outcome simulate(const Request& request);
  std::optional<uint32_t> checksumOf(const Request& request);

  const size_t maxThreads_;
  FileCache files_;
  Listener listener_;

  std::mutex mutex_;
  std::condition_variable requested_;
  std::condition_variable unownedReadEnded_;
  std::deque<Request> queue_;
  std::optional<Timeline> timeline_;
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
