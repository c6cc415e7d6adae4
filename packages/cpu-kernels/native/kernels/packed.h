// Packed BF16. packed-bf16.ts in @k3-engine/kernels has the layout.

constexpr size_t kPackedBlockBytes = valueBytes(Format::kPackedBf16, kBlockColumns);
constexpr size_t kPairs = kBlockColumns / 2;
constexpr uint32_t kLowBits = 0x00ff00ff, kHighBits = 0x87008700;

// The floats of 32 columns.
struct Block {
  Floats vectors[kBlockColumns / kLanes];
};

// Lane i has first + i.
K3_INLINE Words lanesFrom(uint32_t first) {
  constexpr uint32_t kNumbers[kPairs] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Words>(kNumbers + first);
}

// Walks a row from some column on.
class PackedRow {
 public:
  PackedRow() = default;

  K3_INLINE PackedRow(const Weights& weights, size_t row, size_t column)
      : values_(weights.values + row * weights.rowBytes) {
    const uint8_t* list = weights.scales + row * weights.rowScaleBytes;
    __builtin_prefetch(list + weights.rowScaleBytes);
    bases_ = Words{} + load<uint16_t>(list) * 0x10001u;
    next_ = list + 4;
    end_ = list + std::min(4 + size_t{4} * load<uint16_t>(list + 2), weights.rowScaleBytes);
    while (nextOutlier() < column) next_ += 4;
  }

  K3_INLINE const uint8_t* at(size_t column) const { return values_ + column / kBlockColumns * kPackedBlockBytes; }
  K3_INLINE size_t nextOutlier() const { return next_ < end_ ? load<uint16_t>(next_ + 2) : SIZE_MAX; }

  // Without the outliers.
  K3_INLINE Block unpack(size_t column) const {
    const uint8_t* low = at(column);
    const Words high = loadRepeated<4>(low + 32);
    Block block;
    K3_UNROLL for (size_t j = 0; j < kPairs; j += kLanes) {
      const Words lows = loadRepeated<8>(low + j % 8 * 4) >> (lanesFrom(j) & 8);
      // Only the last four pairs have bits that wrap around.
      const Words highs = j + kLanes < kPairs ? high << (lanesFrom(j) & 12) : rotateLeft(high, lanesFrom(j) & 12);
      const Words pairs = ((lows & kLowBits) | (highs & kHighBits)) + bases_;
      block.vectors[j / kLanes] = Floats(pairs << 16);
      block.vectors[(kPairs + j) / kLanes] = Floats(pairs & 0xffff0000);
    }
    return block;
  }

  // Puts in the outliers before `end`. `to` starts with column `first`.
  K3_INLINE void patch(size_t first, size_t end, float* to) {
    for (size_t column; (column = nextOutlier()) < end; next_ += 4) {
      if (column >= first) store(to + (column - first), uint32_t(load<uint16_t>(next_)) << 16);
    }
  }

 private:
  const uint8_t *values_, *next_, *end_;
  Words bases_;
};

inline void unpackRow(const Weights& weights, size_t row, size_t first, size_t columns, size_t prefetchBytes,
                      float* to) {
  PackedRow from(weights, row, first);
  for (size_t c = 0; c < columns; c += kBlockColumns) {
    __builtin_prefetch(from.at(first + c) + prefetchBytes, 0, 2);
    const Block block = from.unpack(first + c);
    K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += kLanes) store(to + c + i, block.vectors[i / kLanes]);
  }
  from.patch(first, first + columns, to);
}

// The loops without branches are left to the compiler's vectorizer.
inline void packRow(const uint8_t* from, size_t columns, uint8_t* values, uint8_t* list, size_t listBytes) {
  constexpr int kSpan = 2048, kOctave = 128, kMostLowered = 16 * kOctave;
  const auto bitsAt = [=](size_t column) { return load<uint16_t>(from + 2 * column); };
  int16_t top = kSpan - 1;
  for (size_t c = 0; c < columns; c++) top = std::max(top, int16_t(bitsAt(c) & 0x7fff));
  int base = top - (kSpan - 1);
  const auto fits = [&](uint16_t bits) { return uint16_t((bits & 0x7fff) - base) < kSpan; };
  const uint32_t room = listBytes / 4 - 1;
  for (const int lowest = std::max(0, base - kMostLowered); base - kOctave >= lowest; base -= kOctave) {
    uint32_t count = 0;
    for (size_t c = 0; c < columns; c++) count += !fits(bitsAt(c));
    if (count <= room) break;
  }

  std::memset(list, 0, listBytes);
  uint32_t count = 0;
  for (size_t c = 0; c < columns; c += kBlockColumns, values += kPackedBlockBytes) {
    uint32_t pairs[kPairs], outside = 0;
    K3_ROLLED for (size_t j = 0; j < kPairs; j++) {
      const uint16_t a = bitsAt(c + j), b = bitsAt(c + kPairs + j);
      pairs[j] = uint32_t(a - base) * fits(a) | uint32_t(b - base) * fits(b) << 16;
      outside |= !fits(a) | !fits(b);
    }
    uint32_t words[12];
    K3_ROLLED for (size_t j = 0; j < 8; j++) words[j] = (pairs[j] & kLowBits) | (pairs[8 + j] & kLowBits) << 8;
    K3_ROLLED for (size_t j = 0; j < 4; j++) {
      const uint32_t last = pairs[12 + j] & kHighBits;
      words[8 + j] = (pairs[j] & kHighBits) | (pairs[4 + j] & kHighBits) >> 4 | (pairs[8 + j] & kHighBits) >> 8 |
                     last >> 12 | last << 20;
    }
    std::memcpy(values, words, sizeof words);
    for (size_t i = c; outside && i < c + kBlockColumns; i++) {
      if (!fits(bitsAt(i)) && ++count <= room) store(list + 4 * count, uint32_t(bitsAt(i) | i << 16));
    }
  }
  store(list, uint32_t(base) | (count > room ? 0xffff : count) << 16);
}

inline void run(const Pack& op, Context& context) {
  context.each(op.out.rows, op.out.columns * 8, 0, [&](size_t row, float*) {
    const Weights to = op.out.slice(row, 1);
    packRow(op.weights.slice(row, 1).values, to.columns, to.values, to.scales, to.rowScaleBytes);
  });
}
