// Products whose lanes run along the columns: float32 arithmetic on every format, and int8 weights by 16-bit inputs.
//
// An output is the sum, in order, of one lane sum for each chunk of columns. Tiles and groups only choose which
// outputs are computed together, so they change no bit.

// A chunk of a group's inputs stays in L1 while weight rows pass by. It also keeps the integer sums inside 32 bits.
constexpr size_t kChunkBytes = 4096;
// How far a stream of weights is requested ahead of its use.
constexpr size_t kPrefetchBytes = 1024;

constexpr bool isScaled(Format format) { return kLayouts[size_t(format)].scaleBytes > 0; }
constexpr bool isFp8(Format format) { return kLayouts[size_t(format)].bits == 8 && format != Format::kInt8; }

// Calls body(format), with the format as a constant.
template <size_t kCode = 0, class Body>
K3_INLINE void withFormat(Format format, const Body& body) {
  if (size_t(format) == kCode) return body(std::integral_constant<Format, Format(kCode)>{});
  if constexpr (kCode + 1 < std::size(kLayouts)) withFormat<kCode + 1>(format, body);
}

// E4M3 codes at `offset` of a block, as 2^-8 of their values. A code's bits but its sign lie in an F16 from bit 7 on.
// Two vectors are made at once, and calls for both share the work.
K3_INLINE Floats loadFp8(const uint8_t* block, size_t offset) {
  const TwiceShorts bits = loadShiftedBytes(block + offset - offset % (2 * kLanes));
  // Bit 14 repeats the sign. This clears it, unless the seven bits below it are all set, which gives NaN.
  const TwiceShorts halves = bits ^ ((bits + 0x80) & 0x4000);
  return widenHalves(load<Shorts>(reinterpret_cast<const int16_t*>(&halves) + offset % (2 * kLanes)));
}

// 2^(byte - 127). A lookup leaves the vector units to the weights.
constexpr auto kPowersOfTwo = [] {
  struct {
    uint32_t bits[256];
  } table{};
  for (uint32_t byte = 0; byte < 256; byte++) table.bits[byte] = byte << 23;
  return table;
}();

// The scales of a row from `column` on, which starts one of their blocks.
template <Format kFormat>
K3_INLINE const uint8_t* scalesAt(const Weights& weights, size_t row, size_t column) {
  constexpr Layout kLayout = kLayouts[size_t(kFormat)];
  return weights.scales + (weights.skippedRows + row) / kLayout.blockRows * weights.rowScaleBytes +
         column / kLayout.blockColumns * kLayout.scaleBytes;
}

// Weights at `column` + `offset` of a row as floats, without `rowScale`. `column` starts a block.
template <Format kFormat>
K3_INLINE Floats loadWeights(const uint8_t* values, const uint8_t* scales, size_t column, size_t offset) {
  const uint8_t* at = values + valueBytes(kFormat, column) + valueBytes(kFormat, offset);
  if constexpr (kFormat == Format::kF32) return load(at);
  if constexpr (kFormat == Format::kBf16) return loadBf16(at);
  if constexpr (kFormat == Format::kF16) return widenHalves(load<Shorts>(at));
  if constexpr (kFormat == Format::kInt8) return loadInt8(at);
  if constexpr (kFormat == Format::kMxfp4) {
    return loadFp4(at) * Floats(Ints{} + (int32_t(scales[column / kBlockColumns]) << 23));
  }
  if constexpr (isFp8(kFormat)) {
    constexpr Layout kLayout = kLayouts[size_t(kFormat)];
    const uint8_t* scale = scales + column / kLayout.blockColumns * kLayout.scaleBytes;
    return loadFp8(values + column, offset) *
           (kLayout.scaleBytes == 1 ? load<float>(kPowersOfTwo.bits + *scale) : load<float>(scale));
  }
}

inline float rowScale(const Weights& weights, size_t row) {
  if (isFp8(weights.format)) return 256.0f;
  return weights.format == Format::kInt8 ? load<float>(weights.scales + row * sizeof(float)) : 1.0f;
}

template <Format kWeightFormat>
struct FloatArithmetic {
  using Element = float;
  using Weight = Floats;
  using Input = Floats;
  using Sum = Floats;
  static constexpr Format kFormat = kWeightFormat;
  static constexpr size_t kRows = kFloatRows, kTokens = kFloatTokens, kStep = kLanes;

  static K3_INLINE Weight weight(const uint8_t* values, const uint8_t* scales, size_t column, size_t offset) {
    return loadWeights<kFormat>(values, scales, column, offset);
  }
  static K3_INLINE Input input(const float* x) { return load(x); }
  static K3_INLINE Sum add(Sum sum, Weight w, Input x) { return multiplyAdd(w, x, sum); }
  static K3_INLINE Floats finish(Sum sum) { return sum; }
};

template <bool kVnni>
struct IntegerArithmetic : Int8Lanes<kVnni> {
  using Element = int16_t;
  static constexpr Format kFormat = Format::kInt8;

  static K3_INLINE auto weight(const uint8_t* values, const uint8_t*, size_t column, size_t offset) {
    return Int8Lanes<kVnni>::weight(values + column + offset);
  }
};

// Inputs lie as [chunk][token][column]: a group's chunk is then one run, whatever the rows' stride was.
template <class Element>
struct Chunks {
  static constexpr size_t kColumns = kChunkBytes / sizeof(Element);

  static size_t bytes(size_t tokens, size_t columns) { return divideUp(columns, kColumns) * tokens * kChunkBytes; }
  static Element* at(uint8_t* data, size_t tokens, size_t token, size_t column) {
    return reinterpret_cast<Element*>(data + (column / kColumns * tokens + token) * kChunkBytes) + column % kColumns;
  }
};

inline void packFloats(const float* x, size_t columns, uint8_t* data, size_t tokens, size_t token) {
  for (size_t c = 0; c < columns; c += Chunks<float>::kColumns) {
    const size_t count = std::min(columns - c, size_t{Chunks<float>::kColumns});
    std::memcpy(Chunks<float>::at(data, tokens, token, c), x + c, count * sizeof(float));
  }
}

// Returns the row's scale.
inline float packShorts(const float* x, size_t columns, uint8_t* data, size_t tokens, size_t token) {
  constexpr float kLimit = Int8Lanes<false>::kInputLimit;
  Peak peak;
  for (size_t c = 0; c < columns; c += kLanes) peak.add(load(x + c));
  const float scale = peak.value() / kLimit;
  for (size_t c = 0; c < columns; c += kBlockColumns) {
    int16_t* block = Chunks<int16_t>::at(data, tokens, token, c);
    K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += kLanes) {
      store(block + i, __builtin_convertvector(roundScaled(load(x + c + i), scale, kLimit), Shorts));
    }
    Int8Lanes<false>::arrange(block);
  }
  return scale;
}

// sumLanes of each of up to four vectors.
template <size_t R>
K3_INLINE Four sumEach(const Floats (&x)[R]) {
  if constexpr (R == 1) return Four{sumLanes(x[0])};
  else return sumLanes(x[0], x[1], x[2 % R], x[3 % R]);
}

// Adds one chunk to out[token][row + i * rowStep], for R rows and T tokens held in registers.
template <class A, size_t R, size_t T>
K3_INLINE void multiplyChunk(const Weights& weights, size_t row, size_t rowStep, size_t firstColumn,
                             const typename A::Element* x, size_t prefetchBytes, float* const* out) {
  constexpr size_t kChunk = Chunks<typename A::Element>::kColumns;
  constexpr size_t kBytesPerBlock = valueBytes(A::kFormat, kBlockColumns);
  const size_t rowBytes = valueBytes(A::kFormat, weights.columns);
  const size_t columns = weights.columns - firstColumn < kChunk ? weights.columns - firstColumn : kChunk;
  const uint8_t *values[R], *scales[R];
  K3_UNROLL for (size_t r = 0; r < R; r++) {
    values[r] = weights.values + (row + r * rowStep) * rowBytes + valueBytes(A::kFormat, firstColumn);
    scales[r] = scalesAt<A::kFormat>(weights, row + r * rowStep, firstColumn);
  }
  typename A::Sum sums[R][T] = {};
  for (size_t c = 0; c < columns; c += kBlockColumns) {
    K3_UNROLL for (size_t r = 0; r < R; r++) {
      K3_UNROLL for (size_t line = 0; line < kBytesPerBlock; line += 64) {
        __builtin_prefetch(values[r] + valueBytes(A::kFormat, c) + line + prefetchBytes);
      }
    }
    K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += A::kStep) {
      typename A::Weight w[R];
      K3_UNROLL for (size_t r = 0; r < R; r++) w[r] = A::weight(values[r], scales[r], c, i);
      K3_UNROLL for (size_t t = 0; t < T; t++) {
        const typename A::Input input = A::input(x + t * kChunk + c + i);
        K3_UNROLL for (size_t r = 0; r < R; r++) sums[r][t] = A::add(sums[r][t], w[r], input);
      }
    }
  }
  K3_UNROLL for (size_t t = 0; t < T; t++) {
    Floats lanes[R];
    K3_UNROLL for (size_t r = 0; r < R; r++) lanes[r] = A::finish(sums[r][t]);
    const Four totals = sumEach(lanes);
    if (R == 4 && rowStep == 1) store(out[t] + row, load<Four>(out[t] + row) + totals);
    else K3_UNROLL for (size_t r = 0; r < R; r++) out[t][row + r * rowStep] += totals[r];
  }
}

// The same for packed BF16, with the same bits as for plain. Blocks without outliers never leave the registers.
template <size_t R, size_t T>
K3_INLINE void multiplyPackedChunk(const Weights& weights, size_t row, size_t rowStep, size_t first, const float* x,
                                   float* const* out) {
  constexpr size_t kChunk = Chunks<float>::kColumns;
  const size_t end = std::min(weights.columns, first + kChunk);
  PackedRow rows[R];
  K3_UNROLL for (size_t r = 0; r < R; r++) rows[r] = PackedRow(weights, row + r * rowStep, first);
  Floats sums[R][T] = {};
  const auto add = [&](size_t r, size_t c, const Block& block) __attribute__((always_inline)) {
    K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += kLanes) {
      K3_UNROLL for (size_t t = 0; t < T; t++) {
        sums[r][t] = multiplyAdd(block.vectors[i / kLanes], load(x + t * kChunk + (c - first) + i), sums[r][t]);
      }
    }
  };
  for (size_t c = first;; c += kBlockColumns) {
    size_t stop = end;
    K3_UNROLL for (size_t r = 0; r < R; r++) stop = std::min(stop, rows[r].nextOutlier() & -kBlockColumns);
    for (; c < stop; c += kBlockColumns) {
      K3_UNROLL for (size_t r = 0; r < R; r++) {
        __builtin_prefetch(rows[r].at(c) + kPrefetchBytes);
        add(r, c, rows[r].unpack(c));
      }
    }
    if (c == end) break;
    K3_UNROLL for (size_t r = 0; r < R; r++) {
      Block block = rows[r].unpack(c);
      rows[r].patch(c, c + kBlockColumns, reinterpret_cast<float*>(&block));
      add(r, c, block);
    }
  }
  K3_UNROLL for (size_t t = 0; t < T; t++) {
    K3_UNROLL for (size_t r = 0; r < R; r++) out[t][row + r * rowStep] += sumLanes(sums[r][t]);
  }
}

template <class A, size_t R, size_t T>
K3_INLINE void streamRow(const Weights& weights, size_t row, size_t rowStep, uint8_t* data, float* const* out) {
  using X = Chunks<typename A::Element>;
  for (size_t c = 0; c < weights.columns; c += X::kColumns) {
    if constexpr (A::kFormat == Format::kPackedBf16) {
      multiplyPackedChunk<R, T>(weights, row, rowStep, c, X::at(data, T, 0, c), out);
    } else {
      multiplyChunk<A, R, T>(weights, row, rowStep, c, X::at(data, T, 0, c), kPrefetchBytes, out);
    }
  }
}

// Few tokens wait for memory. Each register row walks its own part of the tile, so the parts are long straight streams.
template <class A, size_t T>
void streamRows(const Weights& weights, size_t begin, size_t end, uint8_t* data, float* const* out) {
  constexpr size_t R = T == 1 ? 4 : A::kRows;
  const size_t part = (end - begin) / R;
  for (size_t row = begin; row < begin + part; row++) streamRow<A, R, T>(weights, row, part, data, out);
  for (size_t row = begin + part * R; row < end; row++) streamRow<A, 1, T>(weights, row, 0, data, out);
}

// Many tokens wait for arithmetic. One chunk of the tile's weights stays in L2 while every group passes over it.
template <class A, size_t T>
void sweepRows(const Weights& weights, size_t begin, size_t end, size_t column, const typename A::Element* x,
               float* const* out) {
  const size_t nextRowsBytes = A::kRows * weights.rowBytes;
  size_t row = begin;
  for (; row + A::kRows <= end; row += A::kRows) {
    multiplyChunk<A, A::kRows, T>(weights, row, 1, column, x, nextRowsBytes, out);
  }
  for (; row < end; row++) multiplyChunk<A, 1, T>(weights, row, 0, column, x, 0, out);
}

// FP8 and packed BF16 take as long to decode as to multiply by a group. So where several groups use them, this many
// rows of a chunk are decoded once, to the same floats.
constexpr size_t kPanelRows = 24;
using Panel = float[kPanelRows * Chunks<float>::kColumns];

// Decodes what lies in a panel of the rows from `row` to `end`, and the columns from `column` on.
template <Format kFormat>
Weights decodePanel(const Weights& weights, size_t row, size_t end, size_t column, float* panel) {
  const size_t rows = std::min(end - row, size_t{kPanelRows});
  const size_t columns = std::min(weights.columns - column, size_t{Chunks<float>::kColumns});
  for (size_t r = 0; r < rows; r++) {
    float* to = panel + r * columns;
    if constexpr (kFormat == Format::kPackedBf16) {
      unpackRow(weights, row + r, column, columns, kPanelRows * weights.rowBytes, to);
    } else {
      const uint8_t* values = weights.values + (row + r) * weights.rowBytes + column;
      const uint8_t* scales = scalesAt<kFormat>(weights, row + r, column);
      for (size_t c = 0; c < columns; c += kBlockColumns) {
        __builtin_prefetch(values + c + kPanelRows * weights.rowBytes, 0, 2);
        Floats block[kBlockColumns / kLanes];
        K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += kLanes) {
          block[i / kLanes] = loadWeights<kFormat>(values, scales, c, i);
        }
        K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += kLanes) store(to + c + i, block[i / kLanes]);
      }
    }
  }
  return {Format::kF32, rows, columns, reinterpret_cast<uint8_t*>(panel), nullptr, columns * sizeof(float), 0, 1, 0};
}

template <Format kFormat>
void sweepPanels(const Weights& weights, size_t begin, size_t end, uint8_t* data, size_t tokens, float* const* out) {
  alignas(64) Panel panel;
  for (size_t c = 0; c < weights.columns; c += Chunks<float>::kColumns) {
    for (size_t row = begin; row < end; row += kPanelRows) {
      const Weights decoded = decodePanel<kFormat>(weights, row, end, c, panel);
      eachGroup<kFloatTokens>(tokens, [&](size_t t, auto n) {
        float* rows[kFloatTokens];
        for (size_t i = 0; i < n.value; i++) rows[i] = out[t + i] + row;
        const float* x = Chunks<float>::at(data, tokens, t, c);
        sweepRows<FloatArithmetic<Format::kF32>, n.value>(decoded, 0, decoded.rows, 0, x, rows);
      });
    }
  }
}

// Sets out[token][begin..end). `inputScales` is null for float inputs.
template <class A>
void multiplyDense(const Weights& weights, size_t begin, size_t end, uint8_t* data, const float* inputScales,
                   size_t tokens, float* const* out) {
  using X = Chunks<typename A::Element>;
  for (size_t t = 0; t < tokens; t++) std::memset(out[t] + begin, 0, (end - begin) * sizeof(float));
  if (tokens <= kGroup) {
    eachGroup(tokens, [&](size_t, auto n) { streamRows<A, n.value>(weights, begin, end, data, out); });
  } else if constexpr (isFp8(A::kFormat) || A::kFormat == Format::kPackedBf16) {
    sweepPanels<A::kFormat>(weights, begin, end, data, tokens, out);
  } else {
    for (size_t c = 0; c < weights.columns; c += X::kColumns) {
      eachGroup<A::kTokens>(tokens, [&](size_t t, auto n) {
        sweepRows<A, n.value>(weights, begin, end, c, X::at(data, tokens, t, c), out + t);
      });
    }
  }
  if constexpr (A::kFormat == Format::kInt8 || isFp8(A::kFormat)) {
    for (size_t t = 0; t < tokens; t++) {
      const float inputScale = inputScales ? inputScales[t] : 1.0f;
      for (size_t row = begin; row < end; row++) out[t][row] = out[t][row] * inputScale * rowScale(weights, row);
    }
  }
}
