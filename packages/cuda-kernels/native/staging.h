// Gives kernels a copy on the GPU of each operand that lies in host memory. The copies go round a ring, which the
// upload stream fills while earlier kernels run.
#pragma once

#include <optional>

#include "transfers.h"

namespace k3::cuda {

class Staging {
 public:
  Staging(Context& context, Heap& heap, Transfers& transfers, size_t ringBytes)
      : context_(context), heap_(heap), transfers_(transfers), ring_(ringBytes) {}

  // The host may change its memory between batches, so no copy outlasts one.
  void beginBatch() {
    copies_.clear();
    while (!regions_.empty() && (!regions_.front().lastUse || hasPassed(regions_.front().lastUse))) {
      regions_.pop_front();
    }
  }

  // Drops the copies of host bytes that are changing.
  void forget(HostSpan span) {
    copies_.remove_if([&](const Copy& copy) { return copy.span.overlaps(span); });
  }

  // Calls `launch` with each binding's address on the GPU, between the uploads and the copies back.
  template <class Launch>
  void run(const std::vector<gpu::Range>& bindings, Launch launch) {
    std::vector<Address> addresses;
    addresses.reserve(bindings.size());
    for (const gpu::Range& range : bindings) {
      addresses.push_back(hostBufferOf(range) ? ring_.address : deviceAddressOf(range));
    }
    std::vector<Operand> operands = operandsOf(bindings);
    if (operands.empty()) return launch(addresses);

    std::optional<Heap::Piece> overflow;
    if (const size_t byteLength = missingBytes(operands); byteLength <= ring_.byteLength) {
      placeInRing(operands);
    } else {
      upload(operands, overflow.emplace(heap_, byteLength).address(), context_.compute());
    }
    for (const Operand& operand : operands) {
      for (const size_t i : operand.bindings) {
        addresses[i] = operand.address + (hostSpanOf(bindings[i]).data - operand.span.data);
      }
    }
    launch(addresses);

    for (size_t i = 0; i < bindings.size(); i++) {
      if (!bindings[i].written || !isStaged(bindings[i])) continue;
      transfers_.toHost(addresses[i], hostSpanOf(bindings[i]), hostBufferOf(bindings[i])->pin->ensure());
      forget(hostSpanOf(bindings[i]));
    }
    const Event used = context_.record(context_.compute());
    for (const Operand& operand : operands) {
      if (operand.region) operand.region->lastUse = used;
    }
  }

 private:
  // The part of the ring that one dispatch's uploads went to.
  struct Region {
    size_t byteOffset, byteLength;
    Event lastUse;
    bool overlaps(const Region& other) const {
      return byteOffset < other.byteOffset + other.byteLength && other.byteOffset < byteOffset + byteLength;
    }
  };

  struct Copy {
    HostSpan span;
    Address address;
    Region* region;
  };

  // Bindings of one dispatch that share a copy. `address` is 0 until it has one.
  struct Operand : Copy {
    // Kernels choose their loads by the offset in the buffer, so the copy keeps its remainder by 16.
    size_t skewBytes;
    // Null if the bindings lie in several buffers.
    HostBuffer* buffer;
    std::vector<size_t> bindings;
    size_t footprintBytes() const { return roundUp(skewBytes + span.byteLength, kAlignmentBytes); }
  };

  static bool isStaged(const gpu::Range& range) { return range.byteLength && hostBufferOf(range); }

  // Bindings that overlap must share a copy. Neighbours do if they stay aligned, to save the driver a call.
  static std::vector<Operand> operandsOf(const std::vector<gpu::Range>& bindings) {
    std::vector<size_t> order;
    for (size_t i = 0; i < bindings.size(); i++) {
      if (isStaged(bindings[i])) order.push_back(i);
    }
    std::sort(order.begin(), order.end(),
              [&](size_t a, size_t b) { return hostSpanOf(bindings[a]).data < hostSpanOf(bindings[b]).data; });
    std::vector<Operand> operands;
    for (const size_t i : order) {
      const HostSpan span = hostSpanOf(bindings[i]);
      HostBuffer* buffer = hostBufferOf(bindings[i]);
      Operand* last = operands.empty() ? nullptr : &operands.back();
      const bool follows = last && last->buffer == buffer && last->span.end() == span.data &&
                           last->span.byteLength % kAlignmentBytes == 0;
      if (follows || (last && last->span.overlaps(span))) {
        last->span.byteLength = std::max(last->span.end(), span.end()) - last->span.data;
        if (last->buffer != buffer) last->buffer = nullptr;
        last->bindings.push_back(i);
      } else {
        operands.push_back({{span, 0, nullptr}, bindings[i].byteOffset % 16, buffer, {i}});
      }
    }
    return operands;
  }

  static size_t missingBytes(const std::vector<Operand>& operands) {
    size_t byteLength = 0;
    for (const Operand& operand : operands) byteLength += operand.address ? 0 : operand.footprintBytes();
    return byteLength;
  }

  void findCopy(Operand& operand) const {
    for (const Copy& copy : copies_) {
      if (!copy.span.contains(operand.span)) continue;
      const Address address = copy.address + (operand.span.data - copy.span.data);
      if (address % 16 != operand.skewBytes) continue;
      operand.address = address;
      operand.region = copy.region;
      return;
    }
  }

  Region nextRegion(size_t byteLength) const {
    return {headBytes_ + byteLength <= ring_.byteLength ? headBytes_ : 0, byteLength, nullptr};
  }

  void placeInRing(std::vector<Operand>& operands) {
    for (Operand& operand : operands) findCopy(operand);
    Region next = nextRegion(missingBytes(operands));
    if (next.byteLength == 0) return;
    const auto wouldBeOverwritten = [&](const Operand& found) { return found.region && found.region->overlaps(next); };
    if (std::any_of(operands.begin(), operands.end(), wouldBeOverwritten)) {
      for (Operand& operand : operands) operand.address = 0;
      next = nextRegion(missingBytes(operands));
    }

    copies_.remove_if([&](const Copy& copy) { return copy.region->overlaps(next); });
    regions_.remove_if([&](const Region& region) {
      if (region.overlaps(next) && region.lastUse) context_.hold(context_.upload(), region.lastUse);
      return region.overlaps(next);
    });
    Region& region = regions_.emplace_back(next);
    headBytes_ = region.byteOffset + region.byteLength;
    upload(operands, ring_.address + region.byteOffset, context_.upload(), &region);
    context_.hold(context_.compute(), context_.record(context_.upload()));
  }

  // Copies the operands that have no address yet, one after another from `to` on.
  void upload(std::vector<Operand>& operands, Address to, Stream stream, Region* region = nullptr) {
    for (Operand& operand : operands) {
      if (operand.address) continue;
      operand.address = to + operand.skewBytes;
      operand.region = region;
      transfers_.toDevice(operand.span, operand.buffer && operand.buffer->pin->ensure(), operand.address, stream);
      if (region) copies_.push_back(operand);
      to += operand.footprintBytes();
    }
  }

  Context& context_;
  Heap& heap_;
  Transfers& transfers_;
  const Block ring_;
  size_t headBytes_ = 0;
  // Oldest first.
  std::list<Region> regions_;
  std::list<Copy> copies_;
};

}  // namespace k3::cuda
