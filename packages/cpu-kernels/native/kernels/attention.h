// MLA: into the latent space, and back.

// Rows of floats that lie a fixed distance apart.
struct Strided {
  float* data;
  size_t stride;
  K3_INLINE float* row(size_t index) const { return data + index * stride; }
  K3_INLINE Strided from(size_t index) const { return {row(index), stride}; }
};

// The rows that are added up: weights of a head, or cached values.
struct Addends {
  const uint8_t* data;
  size_t strideBytes, rows, columns;
};

// out[t] += Σ_i factors[t][i] * addends[i], in the order of i, for V vectors of columns. The last has `count` lanes.
template <Format kFormat, size_t V, size_t T>
K3_INLINE void addColumns(Addends addends, Strided factors, Strided out, size_t column, size_t count) {
  Floats sums[T][V] = {};
  for (size_t i = 0; i < addends.rows; i++) {
    const uint8_t* row = addends.data + i * addends.strideBytes;
    Floats values[V];
    K3_UNROLL for (size_t v = 0; v < V; v++) {
      if constexpr (kFormat == Format::kF32) {
        values[v] = load(reinterpret_cast<const float*>(row) + column + v * kLanes, count);
      } else {
        values[v] = loadWeights<kFormat>(row, nullptr, 0, column + v * kLanes);
      }
    }
    K3_UNROLL for (size_t t = 0; t < T; t++) {
      const Floats factor = splat(factors.row(t)[i]);
      K3_UNROLL for (size_t v = 0; v < V; v++) sums[t][v] = multiplyAdd(values[v], factor, sums[t][v]);
    }
  }
  K3_UNROLL for (size_t t = 0; t < T; t++) {
    K3_UNROLL for (size_t v = 0; v < V; v++) {
      float* at = out.row(t) + column + v * kLanes;
      store(at, load(at, count) + sums[t][v], count);
    }
  }
}

template <Format kFormat>
void addRows(Addends addends, Strided factors, Strided out, size_t outRows) {
  constexpr size_t kWidth = kFloatRows * kLanes;
  size_t c = 0;
  for (; c + kWidth <= addends.columns; c += kWidth) {
    eachGroup(outRows, [&](size_t t, auto n) {
      addColumns<kFormat, kFloatRows, n.value>(addends, factors.from(t), out.from(t), c, kLanes);
    });
  }
  for (; c < addends.columns; c += kLanes) {
    eachGroup(outRows, [&](size_t t, auto n) {
      addColumns<kFormat, 1, n.value>(addends, factors.from(t), out.from(t), c, addends.columns - c);
    });
  }
}

// Tokens that share one head's weights in a tile.
constexpr size_t kHeadTokens = 32;

// Calls body(head, firstToken, tokens, floats).
template <class Op, class Body>
void eachHead(const Op& op, size_t floatsPerToken, size_t moreFloats, Context& context, const Body& body) {
  const size_t runs = divideUp(op.x.rows, kHeadTokens), tokens = std::min(op.x.rows, size_t{kHeadTokens});
  const size_t work = op.weights.rows / op.heads * op.weights.columns * tokens;
  context.each(op.heads * runs, work, tokens * floatsPerToken + moreFloats, [&](size_t index, float* own) {
    const size_t first = index % runs * kHeadTokens;
    body(index / runs, first, std::min(tokens, op.x.rows - first), own);
  });
}

constexpr size_t kStrip = 192;

// After `factors` comes room for kStrip floats of each row.
template <Format kFormat>
void addWeightRows(const Weights& weights, Strided factors, Strided out, size_t tokens) {
  if constexpr (isFp8(kFormat)) {
    alignas(64) Panel panel;
    for (size_t c = 0; c < weights.columns; c += Chunks<float>::kColumns) {
      for (size_t row = 0; row < weights.rows; row += kPanelRows) {
        addWeightRows<Format::kF32>(decodePanel<kFormat>(weights, row, weights.rows, c, panel),
                                    {factors.data + row, factors.stride}, {out.data + c, out.stride}, tokens);
      }
    }
  } else if constexpr (kFormat == Format::kPackedBf16) {
    // A sum must run over all rows, as it does for plain BF16. So they are unpacked in strips.
    float* strip = factors.row(tokens);
    for (size_t c = 0; c < weights.columns; c += kStrip) {
      const size_t columns = std::min(weights.columns - c, kStrip);
      for (size_t row = 0; row < weights.rows; row++) unpackRow(weights, row, c, columns, 0, strip + row * columns);
      addRows<Format::kF32>({reinterpret_cast<uint8_t*>(strip), columns * sizeof(float), weights.rows, columns},
                            factors, {out.data + c, out.stride}, tokens);
    }
  } else if constexpr (kFormat != Format::kMxfp4) {
    addRows<kFormat>({weights.values, weights.rowBytes, weights.rows, weights.columns}, factors, out, tokens);
  }
}

inline void run(const AbsorbKeys& op, Context& context) {
  const size_t latent = op.weights.columns, inWidth = op.x.columns / op.heads, outWidth = op.out.columns / op.heads;
  eachHead(op, op.keyRows, op.keyRows * kStrip, context, [&](size_t head, size_t first, size_t tokens, float* own) {
    const Weights keys = op.weights.slice(head * (op.weights.rows / op.heads), op.keyRows);
    const Strided factors{own, op.keyRows}, out{op.out.row(first) + head * outWidth, op.out.stride};
    // The columns are walked in strips, an order that a hardware prefetcher does not follow.
    for (size_t at = 0; at < keys.rows * keys.rowBytes; at += 64) __builtin_prefetch(keys.values + at, 0, 2);
    for (size_t t = 0; t < tokens; t++) {
      const float* x = op.x.row(first + t) + head * inWidth;
      for (size_t i = 0; i < op.keyRows; i++) factors.row(t)[i] = x[i] * rowScale(keys, i);
      std::memset(out.row(t), 0, latent * sizeof(float));
      std::memmove(out.row(t) + latent, x + op.keyRows, (inWidth - op.keyRows) * sizeof(float));
    }
    withFormat(keys.format, [&](auto format) { addWeightRows<format.value>(keys, factors, out, tokens); });
  });
}

inline void run(const ExpandValues& op, Context& context) {
  const size_t latent = op.weights.columns, width = op.out.columns / op.heads;
  const size_t floatsPerToken = Chunks<float>::bytes(1, latent) / sizeof(float);
  eachHead(op, floatsPerToken, 0, context, [&](size_t head, size_t first, size_t tokens, float* own) {
    auto* x = reinterpret_cast<uint8_t*>(own);
    float* out[kHeadTokens];
    for (size_t t = 0; t < tokens; t++) {
      packFloats(op.x.row(first + t) + head * latent, latent, x, tokens, t);
      out[t] = op.out.row(first + t) + head * width;
    }
    multiplyFloats(op.weights.slice(head * (op.keyRows + width) + op.keyRows, width), 0, width, x, tokens, out);
  });
}
