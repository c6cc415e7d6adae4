// The engine without Node, for instruction sets that run only under an emulator. emulated.test.ts talks to it.
//
// A request is the words, the number of buffers, and each buffer. A reply is an error text and each buffer again.
// Every part follows its length in bytes, and numbers are doubles.
#include <cstdio>
#include <cstdlib>
#include <future>

#include "decode.h"
#include "queue.h"

namespace {

void receive(void* into, size_t bytes) {
  if (bytes > 0 && std::fread(into, 1, bytes, stdin) != bytes) std::exit(0);
}

size_t receiveCount() {
  double count;
  receive(&count, sizeof count);
  return size_t(count);
}

template <class T>
std::vector<T> receivePart() {
  std::vector<T> part(receiveCount() / sizeof(T));
  receive(part.data(), part.size() * sizeof(T));
  return part;
}

template <class Bytes>
void sendPart(const Bytes& part) {
  const double bytes = double(part.size());
  std::fwrite(&bytes, sizeof bytes, 1, stdout);
  if (!part.empty()) std::fwrite(part.data(), 1, part.size(), stdout);
}

}  // namespace

int main() {
  std::promise<std::string> ended;
  k3::Queue queue(k3::K3_INSTRUCTIONS::execute, 2, [&](uint64_t, std::string error) {
    auto promise = std::move(ended);
    promise.set_value(error);
  });
  for (uint64_t id = 1;; id++) {
    const auto words = receivePart<double>();
    std::vector<std::vector<uint8_t>> parts(receiveCount());
    std::vector<k3::Buffer> buffers;
    for (auto& part : parts) {
      part = receivePart<uint8_t>();
      buffers.push_back({part.data(), part.size()});
    }
    ended = {};
    auto error = ended.get_future();
    queue.push({id, k3::decode(words.data(), words.size(), buffers), {}});
    sendPart(error.get());
    for (const auto& part : parts) sendPart(part);
    std::fflush(stdout);
  }
}
