// MLA: into the latent space, attention there, and back.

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
void eachHead(const Op& op, size_t floatsPerToken, Context& context, const Body& body) {
  const size_t runs = divideUp(op.x.rows, kHeadTokens), tokens = std::min(op.x.rows, size_t{kHeadTokens});
  const size_t work = op.weights.rows / op.heads * op.weights.columns * tokens;
  context.each(op.heads * runs, work, tokens * floatsPerToken, [&](size_t index, float* own) {
    const size_t first = index % runs * kHeadTokens;
    body(index / runs, first, std::min(tokens, op.x.rows - first), own);
  });
}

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
  } else if constexpr (kFormat != Format::kMxfp4) {
    addRows<kFormat>({weights.values, weights.rowBytes, weights.rows, weights.columns}, factors, out, tokens);
  }
}

inline void run(const AbsorbKeys& op, Context& context) {
  const size_t latent = op.weights.columns, inWidth = op.x.columns / op.heads, outWidth = op.out.columns / op.heads;
  eachHead(op, op.keyRows, context, [&](size_t head, size_t first, size_t tokens, float* own) {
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
  eachHead(op, floatsPerToken, context, [&](size_t head, size_t first, size_t tokens, float* own) {
    auto* x = reinterpret_cast<uint8_t*>(own);
    float* out[kHeadTokens];
    for (size_t t = 0; t < tokens; t++) {
      packFloats(op.x.row(first + t) + head * latent, latent, x, tokens, t);
      out[t] = op.out.row(first + t) + head * width;
    }
    multiplyFloats(op.weights.slice(head * (op.keyRows + width) + op.keyRows, width), 0, width, x, tokens, out);
  });
}

// scores[t][position + r] = scale * queries[t] · keys[position + r].
template <size_t R, size_t T>
K3_INLINE void scoreKeys(Strided queries, Strided keys, size_t position, size_t width, float scale, Strided scores) {
  Floats sums[R][T] = {};
  eachVector(width, [&](size_t c, size_t n) __attribute__((always_inline)) {
    Floats key[R];
    K3_UNROLL for (size_t r = 0; r < R; r++) key[r] = load(keys.row(position + r) + c, n);
    K3_UNROLL for (size_t t = 0; t < T; t++) {
      const Floats query = load(queries.row(t) + c, n);
      K3_UNROLL for (size_t r = 0; r < R; r++) sums[r][t] = multiplyAdd(key[r], query, sums[r][t]);
    }
  });
  K3_UNROLL for (size_t t = 0; t < T; t++) {
    K3_UNROLL for (size_t r = 0; r < R; r++) scores.row(t)[position + r] = scale * sumLanes(sums[r][t]);
  }
}

// The softmax advances by spans that start at fixed positions, so a row's bits do not depend on how it was batched.
constexpr size_t kSpanPositions = 48;
// The most heads that share one reading of the cache.
constexpr size_t kSharingHeads = 48;

// One row, for `heads` consecutive heads that have the same key-value head.
inline void attendHeads(const Attend& op, size_t row, size_t firstHead, size_t heads, Context& context) {
  const size_t keyWidth = op.q.columns / op.heads, valueWidth = op.out.columns / op.heads;
  const size_t kvHead = firstHead * op.kvHeads / op.heads, positions = op.keys.rows - op.q.rows + row + 1;
  float spanScores[kSharingHeads * kSpanPositions], peaks[kSharingHeads], totals[kSharingHeads];
  const Strided queries{op.q.row(row) + firstHead * keyWidth, keyWidth}, scores{spanScores, kSpanPositions};
  const Strided out{op.out.row(row) + firstHead * valueWidth, valueWidth};
  std::memset(out.data, 0, heads * valueWidth * sizeof(float));
  std::fill_n(peaks, heads, -kInfinity);
  std::fill_n(totals, heads, 0.0f);

  for (size_t first = 0; first < positions && !context.aborted(); first += kSpanPositions) {
    const size_t span = std::min(positions - first, size_t{kSpanPositions});
    const Strided keys{op.keys.row(first) + kvHead * keyWidth, op.keys.stride};
    eachGroup(heads, [&](size_t h, auto n) {
      size_t p = 0;
      for (; p + kFloatRows <= span; p += kFloatRows) {
        scoreKeys<kFloatRows, n.value>(queries.from(h), keys, p, keyWidth, op.scale, scores.from(h));
      }
      for (; p < span; p++) scoreKeys<1, n.value>(queries.from(h), keys, p, keyWidth, op.scale, scores.from(h));
    });
    for (size_t h = 0; h < heads; h++) {
      const float peak = largest(scores.row(h), span);
      if (peak > peaks[h]) {
        const float shrink = exp(splat(peaks[h] - peak))[0];
        scaleRow(out.row(h), shrink, out.row(h), valueWidth);
        totals[h] *= shrink;
        peaks[h] = peak;
      }
      totals[h] += exponentiate(scores.row(h), span, peaks[h]);
    }
    const auto* values = reinterpret_cast<const uint8_t*>(op.values.row(first) + kvHead * valueWidth);
    addRows<Format::kF32>({values, op.values.stride * sizeof(float), span, valueWidth}, scores, out, heads);
  }
  for (size_t h = 0; h < heads; h++) scaleRow(out.row(h), 1 / totals[h], out.row(h), valueWidth);
}

inline void run(const Attend& op, Context& context) {
  if (op.q.rows == 0) return;
  // With few rows, fewer heads share a reading, so that every thread has some.
  const size_t fair = roundUp(divideUp(op.q.rows * op.heads, 2 * context.threads()), kGroup);
  const size_t sharing = std::min({fair, size_t{kSharingHeads}, divideUp(op.heads, op.kvHeads)});
  const size_t parts = divideUp(divideUp(op.heads, op.kvHeads), sharing), rowItems = op.kvHeads * parts;
  const size_t work = sharing * op.keys.rows * (op.q.columns + op.out.columns) / op.heads;
  context.each(op.q.rows * rowItems, work, 0, [&](size_t index, float*) {
    const size_t kvHead = index % rowItems / parts;
    const size_t first = divideUp(kvHead * op.heads, op.kvHeads) + index % parts * sharing;
    const size_t end = std::min(first + sharing, divideUp((kvHead + 1) * op.heads, op.kvHeads));
    // Later rows see more positions. They go first, so that the threads end together.
    if (first < end) attendHeads(op, op.q.rows - 1 - index / rowItems, first, end - first, context);
  });
}
