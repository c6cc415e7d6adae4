// MXFP4 weights by inputs rounded to int8 per block.
//
// A lane is a weight row. A block of kLanes rows is transposed and decoded in registers once, and then meets every
// token, so nothing is summed across lanes and one scale multiply serves kLanes * 32 products. An output is the sum,
// in order, of its blocks' exact integer products times their scales: the same for one token and for many.

// The tokens that share a decoded block. Their inputs stay in L2 and their sums in L1.
constexpr size_t kMxfp4Tokens = 64;
constexpr size_t kBlockBytes = kBlockColumns / 2;

// Inputs lie as [run of kMxfp4Tokens][block][token], the order in which they are read.
inline void packBlocks(const float* x, size_t columns, uint8_t* data, size_t tokens, size_t token) {
  const size_t blocks = columns / kBlockColumns, first = token - token % kMxfp4Tokens;
  const size_t run = std::min(tokens - first, size_t{kMxfp4Tokens});
  InputBlock* block = reinterpret_cast<InputBlock*>(data) + first * blocks + (token - first);
  for (size_t b = 0; b < blocks; b++, block += run, x += kBlockColumns) {
    Peak peak;
    K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += kLanes) peak.add(load(x + i));
    const float scale = peak.value() / 127;
    int32_t rounded[kBlockColumns];
    K3_UNROLL for (size_t i = 0; i < kBlockColumns; i += kLanes)
        store(rounded + i, roundScaled(load(x + i), scale, 127));
    for (size_t i = 0; i < kBlockBytes; i++) {
      block->values[i] = int8_t(rounded[2 * i]);
      block->values[kBlockBytes + i] = int8_t(rounded[2 * i + 1]);
    }
    int32_t sums[2] = {};
    for (size_t i = 0; i < kBlockColumns; i += 8) {
      K3_UNROLL for (size_t j = 0; j < 8; j++) sums[j / 4] += rounded[i + j];
    }
    block->offsets[0] = int16_t(-kFp4Offset * sums[0]);
    block->offsets[1] = int16_t(-kFp4Offset * sums[1]);
    block->scale = scale / 2;  // Codes decode to twice their value, to be whole.
  }
}

// The scale bytes of up to four blocks, one row in each lane.
K3_INLINE Ints loadScaleBytes(const uint8_t* scales, size_t rowStride, size_t count) {
  Ints bytes{};
  if (count >= 4) {
    K3_UNROLL for (size_t r = 0; r < kLanes; r++) bytes[r] = load<int32_t>(scales + r * rowStride);
    return bytes;
  }
  for (size_t i = count; i-- > 0;) {
    Ints next{};
    K3_UNROLL for (size_t r = 0; r < kLanes; r++) next[r] = scales[r * rowStride + i];
    bytes = shiftLeft(bytes, 8) | next;
  }
  return bytes;
}

// Sets sums[token] for kLanes rows. kOneToken changes only where the sum is kept: in a register.
template <bool kOneToken>
__attribute__((noinline)) void multiplyLanes(const uint8_t* values, const uint8_t* scales, size_t blocks,
                                             const InputBlock* x, size_t tokens, Floats* sums) {
  const size_t rowBytes = blocks * kBlockBytes;
  Floats only{};
  if constexpr (!kOneToken) std::memset(sums, 0, tokens * sizeof(Floats));
  // These rows are read side by side, which defeats a hardware prefetcher. So the next ones are requested in address
  // order, at the pace at which these are used.
  const uint8_t* ahead = values + kLanes * rowBytes;
  for (size_t b = 0; b < blocks; b += 4) {
    __builtin_prefetch(scales + kLanes * (blocks + b), 0, 2);
    Ints scaleBytes = loadScaleBytes(scales + b, blocks, blocks - b);
    const uint8_t* end = values + (blocks - b < 4 ? blocks - b : 4) * kBlockBytes;
    for (; values < end; values += kBlockBytes, scaleBytes >>= 8) {
      K3_UNROLL for (size_t line = 0; line < kLanes * kBlockBytes / 64; line++, ahead += 64)
          __builtin_prefetch(ahead, 0, 2);
      const Floats scale = Floats(shiftLeft(scaleBytes & 0xff, 23));
      Ints packed[4], codes[8];
      loadTransposed(values, rowBytes, packed);
      K3_UNROLL for (size_t i = 0; i < 4; i++) decodeFp4(packed[i], codes[i], codes[4 + i]);
      if constexpr (kOneToken) {
        only = multiplyAdd(toFloats(dotBlock(codes, *x)) * x->scale, scale, only);
        x++;
      } else {
        for (size_t t = 0; t < tokens; t++, x++) {
          sums[t] = multiplyAdd(toFloats(dotBlock(codes, *x)) * x->scale, scale, sums[t]);
        }
      }
    }
  }
  if constexpr (kOneToken) sums[0] = only;
}

// Room to pad the last rows of a matrix to a whole vector.
inline size_t mxfp4PanelFloats(size_t columns) {
  return divideUp(kLanes * (columns / kBlockColumns) * (kBlockBytes + 1), sizeof(float));
}

// Sets out[token][begin..end).
inline void multiplyMxfp4(const Weights& weights, size_t begin, size_t end, const uint8_t* data, size_t tokens,
                          float* const* out, float* panel) {
  const size_t blocks = weights.columns / kBlockColumns, rowBytes = weights.rowBytes;
  Floats sums[kMxfp4Tokens];
  for (size_t first = 0; first < tokens; first += kMxfp4Tokens) {
    const size_t run = std::min(tokens - first, size_t{kMxfp4Tokens});
    const InputBlock* x = reinterpret_cast<const InputBlock*>(data) + first * blocks;
    for (size_t row = begin; row < end; row += kLanes) {
      const uint8_t *values = weights.values + row * rowBytes, *scales = weights.scales + row * blocks;
      if (end - row < kLanes) {
        auto* padded = static_cast<uint8_t*>(std::memset(panel, 0, kLanes * (rowBytes + blocks)));
        values = static_cast<uint8_t*>(std::memcpy(padded, values, (end - row) * rowBytes));
        scales = static_cast<uint8_t*>(std::memcpy(padded + kLanes * rowBytes, scales, (end - row) * blocks));
      }
      (run == 1 ? multiplyLanes<true> : multiplyLanes<false>)(values, scales, blocks, x, run, sums);
      for (size_t t = 0; t < run; t++) store(out[first + t] + row, sums[t], end - row);
    }
  }
}
