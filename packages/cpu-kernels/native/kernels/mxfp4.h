// MXFP4 weights by inputs rounded to int8 per block.
//
// A lane is a weight row. A block of kLanes rows is transposed and decoded in registers once, and then meets every
// token, so nothing is summed across lanes and one scale multiply serves kLanes * 32 products. An output is the sum,
// in order, of its blocks' exact integer products times their scales: the same for one token and for many.

// The tokens that share a decoded block. Their inputs stay in L2 and their sums in L1.
constexpr size_t kMxfp4Tokens = 64;
constexpr size_t kBlockBytes = kBlockColumns / 2;

// Inputs lie as [run of kMxfp4Tokens][block][token], the order in which they are read.
inline void packBlocks(const float* x, size_t columns, uint8_t* data, size_t tokens, size_t token, bool hasVnni) {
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
    const int16_t halves[2] = {int16_t(-kFp4Offset * sums[0]), int16_t(-kFp4Offset * sums[1])};
    block->offset = hasVnni ? halves[0] + halves[1] : load<int32_t>(halves);
    block->scale = scale / 2;  // Codes decode to twice their value, to be whole.
  }
}

// The blocks whose scale bytes are transposed at once.
constexpr size_t kScaleRun = 16;

// Lane r of out[i] gets scale i of row r, of the `count` that are left.
K3_INLINE void loadScales(const uint8_t* scales, size_t rowStride, size_t count, Floats* out) {
  Ints bytes[4];
  if (count >= kScaleRun) {
    loadTransposed(scales, rowStride, bytes);
  } else {
    uint8_t padded[kLanes][kScaleRun] = {};
    for (size_t r = 0; r < kLanes; r++) std::memcpy(padded[r], scales + r * rowStride, count);
    loadTransposed(padded[0], kScaleRun, bytes);
  }
  K3_UNROLL for (size_t i = 0; i < kScaleRun; i++) {
    const Words four = Words(bytes[i / 4]);
    out[i] = Floats((i % 4 == 3 ? four >> 1 : four << (23 - 8 * (i % 4))) & 0x7f800000);
  }
}

// Sets sums[token] for kLanes rows, `rowStep` apart. kOneToken changes only where the sum is kept: in a register.
template <bool kVnni, bool kOneToken>
__attribute__((noinline)) void multiplyLanes(const uint8_t* values, const uint8_t* scales, size_t blocks,
                                             size_t rowStep, const InputBlock* x, size_t tokens, Floats* sums) {
  const size_t strideBytes = rowStep * blocks * kBlockBytes;
  Floats only{};
  if constexpr (!kOneToken) std::memset(sums, 0, tokens * sizeof(Floats));
  for (size_t first = 0; first < blocks; first += kScaleRun) {
    K3_UNROLL for (size_t r = 0; r < kLanes; r++) __builtin_prefetch(scales + first + r * rowStep * blocks + 64);
    Floats runScales[kScaleRun];
    loadScales(scales + first, rowStep * blocks, blocks - first, runScales);
    for (size_t b = 0; b < std::min(blocks - first, size_t{kScaleRun}); b++, values += kBlockBytes) {
      // Four blocks share a cache line, so each requests a quarter of the lanes' lines.
      K3_UNROLL for (size_t r = 0; r < kLanes; r += 4) __builtin_prefetch(values + (r + b % 4) * strideBytes + 256);
      const Floats scale = runScales[b];
      Ints packed[4], codes[8];
      loadTransposed(values, strideBytes, packed);
      K3_UNROLL for (size_t i = 0; i < 4; i++) decodeFp4<kVnni>(packed[i], codes[i], codes[4 + i]);
      // Several tokens' chains of sums are interleaved, since one alone waits for itself.
      const auto add = [&](Floats* to, auto n) __attribute__((always_inline)) {
        Ints dots[n.value];
        dotBlocks<kVnni>(codes, x, dots);
        K3_UNROLL for (size_t t = 0; t < n.value; t++) {
          to[t] = multiplyAdd(toFloats(dots[t]) * x[t].scale, scale, to[t]);
        }
        x += n.value;
      };
      if constexpr (kOneToken) {
        add(&only, Count<1>{});
      } else {
        size_t t = 0;
        for (; t + kGroup <= tokens; t += kGroup) add(sums + t, Count<kGroup>{});
        for (; t < tokens; t++) add(sums + t, Count<1>{});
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
template <bool kVnni>
void multiplyMxfp4(const Weights& weights, size_t begin, size_t end, const uint8_t* data, size_t tokens,
                          float* const* out, float* panel) {
  const size_t blocks = weights.columns / kBlockColumns, rowBytes = weights.rowBytes;
  Floats sums[kMxfp4Tokens];
  for (size_t first = 0; first < tokens; first += kMxfp4Tokens) {
    const size_t run = std::min(tokens - first, size_t{kMxfp4Tokens});
    const InputBlock* x = reinterpret_cast<const InputBlock*>(data) + first * blocks;
    const auto lanes = run == 1 ? multiplyLanes<kVnni, true> : multiplyLanes<kVnni, false>;
    // Each lane walks its own part of the tile, so the parts are long straight streams.
    size_t part = (end - begin) / kLanes;
    // Those that lie whole pages apart would compete for one set of the cache.
    if (part > 0 && part * rowBytes % 4096 == 0) part--;
    for (size_t row = begin; row < begin + part; row++) {
      lanes(weights.values + row * rowBytes, weights.scales + row * blocks, blocks, part, x, run, sums);
      for (size_t t = 0; t < run; t++) {
        for (size_t r = 0; r < kLanes; r++) out[first + t][row + r * part] = sums[t][r];
      }
    }
    for (size_t row = begin + part * kLanes; row < end; row += kLanes) {
      const uint8_t *values = weights.values + row * rowBytes, *scales = weights.scales + row * blocks;
      if (end - row < kLanes) {
        auto* padded = static_cast<uint8_t*>(std::memset(panel, 0, kLanes * (rowBytes + blocks)));
        values = static_cast<uint8_t*>(std::memcpy(padded, values, (end - row) * rowBytes));
        scales = static_cast<uint8_t*>(std::memcpy(padded + kLanes * rowBytes, scales, (end - row) * blocks));
      }
      lanes(values, scales, blocks, 1, x, run, sums);
      for (size_t t = 0; t < run; t++) store(out[first + t] + row, sums[t], end - row);
    }
  }
}
