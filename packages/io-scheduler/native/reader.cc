#include "reader.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "crc32c.h"

namespace io {

void Reader::submit(int64_t id, std::string path, const Range& range, bool checksum) {
  const std::shared_ptr<Slab> slab = Slab::containing(range.into);
  {
    std::lock_guard lock(mutex_);
    // The listener may be gone.
    if (closed_) throw std::logic_error("Expected an open reader, found a closed one.");
    if (timeline_) {
      const auto whole = std::make_shared<PacedRead>(range, timeline_->reserve(Clock::now(), range.byteLength));
      for (size_t i = 0; i < whole->chunks.size(); ++i) enqueue({id, path, whole->chunks[i], checksum, slab, whole, i});
    } else {
      enqueue({id, std::move(path), range, checksum, slab, nullptr, 0});
    }
  }
  requested_.notify_one();
}

void Reader::enqueue(Request request) {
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

bool Reader::cancel(int64_t id) {
  std::lock_guard lock(mutex_);
  const auto found = std::find_if(queue_.begin(), queue_.end(), [id](auto& request) { return request.id == id; });
  if (found == queue_.end() || found->whole) return false;
  queue_.erase(found);
  return true;
}

void Reader::close() {
  std::lock_guard lock(mutex_);
  if (closed_) return;
  closed_ = true;
  if (!timeline_) queue_.clear();
  requested_.notify_all();
  if (threads_ == 0 && !abandoned_) listener_.onFinished();
}

void Reader::abandon() {
  {
    std::scoped_lock lock(copying_, mutex_);
    abandoned_ = true;
  }
  close();
  // The kernel may be writing to memory that is about to be freed. A healthy read ends well within this time.
  std::unique_lock lock(mutex_);
  unownedReadEnded_.wait_for(lock, std::chrono::seconds(1), [this] { return unownedReads_ == 0; });
}

void Reader::work() {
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
    std::optional<Outcome> outcome = request.whole ? simulate(request) : perform(request);
    request.slab.reset();
    if (request.whole) outcome = request.whole->finish(request.chunk, *outcome);
    lock.lock();

    --busyThreads_;
    if (unowned && --unownedReads_ == 0) unownedReadEnded_.notify_all();
    if (outcome && !abandoned_) listener_.onOutcome(*outcome);
  }
  // Files are closed here because close() can stall too.
  lock.unlock();
  files_.clear();
  lock.lock();
  if (--threads_ == 0 && !abandoned_) listener_.onFinished();
}

Outcome Reader::perform(const Request& request) {
  const Copy copy = [this](uint8_t* to, const uint8_t* from, size_t byteLength) {
    std::shared_lock lock(copying_);
    if (!abandoned_) std::memcpy(to, from, byteLength);
  };
  int error = kEndOfFile;
  try {
    std::shared_ptr<File> file = files_.get(request.path);
    bool complete;
    try {
      complete = readRange(*file, request.range, copy);
    } catch (const std::system_error& failure) {
      // Some file systems accept O_DIRECT at open and refuse the read.
      const int code = failure.code().value();
      if (!file->direct || (code != EINVAL && code != EOPNOTSUPP)) throw;
      file.reset();
      file = files_.reopenBuffered(request.path);
      complete = readRange(*file, request.range, copy);
    }
    if (complete) return {request.id, 0, !file->direct, checksumOf(request)};
  } catch (const std::system_error& failure) {
    error = failure.code().value();
  } catch (const std::bad_alloc&) {
    error = ENOMEM;
  }
  // The descriptor may belong to a drive that was unplugged, or to a file that has been replaced.
  files_.forget(request.path);
  return {request.id, error, false, std::nullopt};
}

Outcome Reader::simulate(const Request& request) {
  const uint8_t* from = nullptr;
  try {
    std::lock_guard lock(imagesMutex_);
    std::shared_ptr<Image>& image = images_[request.path];
    if (!image) image = Image::of(request.path);
    from = image->find(request.range);
  } catch (const std::system_error& failure) {
    return {request.id, failure.code().value(), false, std::nullopt};
  } catch (const std::bad_alloc&) {
    return {request.id, ENOMEM, false, std::nullopt};
  }
  if (!from) return {request.id, kEndOfFile, false, std::nullopt};
  Outcome outcome{request.id, 0, false, std::nullopt};
  // The checksum comes first, and so brings the chunk into the core's cache for the copy.
  if (request.checksum) outcome.checksum = crc32c(from, request.range.byteLength);
  std::shared_lock lock(copying_);
  if (!abandoned_) copyUncached(request.range.into, from, request.range.byteLength);
  return outcome;
}

std::optional<uint32_t> Reader::checksumOf(const Request& request) {
  if (!request.checksum) return std::nullopt;
  // Like a copy, this must not touch memory that went away with its JavaScript environment.
  std::shared_lock lock(copying_);
  if (abandoned_) return std::nullopt;
  return crc32c(request.range.into, request.range.byteLength);
}

}  // namespace io
