// Attention, over consecutive positions and over chosen entries.

// scores[t][position + r] = scale * queries[t] · keys[position + r].
template <size_t R, size_t T>
K3_INLINE void scoreKeys(Strided queries, Strided keys, size_t position, size_t width, float scale, Strided scores) {
  Floats sums[T][R] = {};
  eachVector(width, [&](size_t c, size_t n) __attribute__((always_inline)) {
    Floats key[R];
    K3_UNROLL for (size_t r = 0; r < R; r++) key[r] = load(keys.row(position + r) + c, n);
    K3_UNROLL for (size_t t = 0; t < T; t++) {
      const Floats query = load(queries.row(t) + c, n);
      K3_UNROLL for (size_t r = 0; r < R; r++) sums[t][r] = multiplyAdd(key[r], query, sums[t][r]);
    }
  });
  K3_UNROLL for (size_t t = 0; t < T; t++) {
    const Four four = scale * sumEach(sums[t]);
    std::memcpy(scores.row(t) + position, &four, R * sizeof(float));
  }
}

// The softmax advances by spans, counted from the first position that a row sees. So its bits do not depend on how it
// was batched.
constexpr size_t kSpanPositions = 48;
// The most heads that share one reading of the cache.
constexpr size_t kSharingHeads = 48;

inline void scoreSpan(Strided queries, size_t heads, Strided keys, size_t span, float scale, Strided scores) {
  const size_t width = queries.stride;
  eachGroup(heads, [&](size_t h, auto n) {
    size_t p = 0;
    for (; p + kFloatRows <= span; p += kFloatRows) {
      scoreKeys<kFloatRows, n.value>(queries.from(h), keys, p, width, scale, scores.from(h));
    }
    for (; p < span; p++) scoreKeys<1, n.value>(queries.from(h), keys, p, width, scale, scores.from(h));
  });
}

K3_INLINE void touch(const volatile float* at) { (void)*at; }

// The running softmax of one row, for consecutive heads that have the same key-value head.
class Heads {
 public:
  template <class Op>
  Heads(const Op& op, size_t row, size_t first, size_t count) : count_(count), scale_(op.scale), isAlone_(op.q.rows == 1) {
    const size_t keyWidth = op.q.columns / op.heads, valueWidth = op.out.columns / op.heads;
    queries_ = {op.q.row(row) + first * keyWidth, keyWidth};
    out_ = {op.out.row(row) + first * valueWidth, valueWidth};
    std::memset(out_.data, 0, count * valueWidth * sizeof(float));
    for (size_t h = 0; h < count; h++) {
      peaks_[h] = op.sinks.rows ? op.sinks.data[first + h] : -kInfinity;
      totals_[h] = op.sinks.rows ? 1 : 0;
    }
  }

  void addSpan(Strided keys, Strided values, size_t span) {
    float spanScores[kSharingHeads * kSpanPositions];
    const Strided scores{spanScores, kSpanPositions};
    scoreSpan(queries_, count_, keys, span, scale_, scores);
    for (size_t h = 0; h < count_; h++) {
      const float peak = largest(scores.row(h), span);
      if (peak > peaks_[h]) {
        const float shrink = exp(splat(peaks_[h] - peak))[0];
        scaleRow(out_.row(h), shrink, out_.row(h), out_.stride);
        totals_[h] *= shrink;
        peaks_[h] = peak;
      }
      totals_[h] += exponentiate(scores.row(h), span, peaks_[h]);
    }
    const Addends addends{reinterpret_cast<const uint8_t*>(values.data), values.stride * sizeof(float), span, out_.stride};
    addRows<Format::kF32>(addends, scores, out_, count_);
  }

  // The last `window` positions before `end`, or all of them.
  void addWindow(Strided keys, Strided values, size_t end, size_t window, Context& context) {
    for (size_t at = window && window < end ? end - window : 0; at < end && !context.aborted(); at += kSpanPositions) {
      // A lone row finds nothing in a cache, and a hardware prefetcher does not follow a head's short pieces. These are
      // loads, since a processor may drop a burst of prefetches.
      for (size_t p = at; isAlone_ && p < std::min(end, at + kSpanPositions); p++) {
        for (size_t c = 0; c < queries_.stride; c += 16) touch(keys.row(p) + c);
        for (size_t c = 0; c < out_.stride; c += 16) touch(values.row(p) + c);
      }
      addSpan(keys.from(at), values.from(at), std::min(end - at, size_t{kSpanPositions}));
    }
  }

  void finish() {
    for (size_t h = 0; h < count_; h++) scaleRow(out_.row(h), 1 / totals_[h], out_.row(h), out_.stride);
  }

 private:
  size_t count_;
  float scale_;
  bool isAlone_;
  Strided queries_, out_;
  float peaks_[kSharingHeads], totals_[kSharingHeads];
};

// Calls body(heads, row, kvHead, floats) for all heads of all rows, each of which sees up to `positions`.
template <class Op, class Body>
void eachHeads(const Op& op, size_t kvHeads, size_t positions, size_t floats, Context& context, const Body& body) {
  if (op.q.rows == 0) return;
  // With few rows, fewer heads share a reading, so that every thread has some.
  const size_t fair = roundUp(divideUp(op.q.rows * op.heads, 2 * context.threads()), kGroup);
  const size_t sharing = std::min({fair, size_t{kSharingHeads}, divideUp(op.heads, kvHeads)});
  const size_t parts = divideUp(divideUp(op.heads, kvHeads), sharing), rowItems = kvHeads * parts;
  const size_t work = sharing * positions * (op.q.columns + op.out.columns) / op.heads;
  context.each(op.q.rows * rowItems, work, floats, [&](size_t index, float* own) {
    const size_t kvHead = index % rowItems / parts;
    const size_t first = divideUp(kvHead * op.heads, kvHeads) + index % parts * sharing;
    const size_t end = std::min(first + sharing, divideUp((kvHead + 1) * op.heads, kvHeads));
    if (first >= end) return;
    // Later rows see more positions. They go first, so that the threads end together.
    const size_t row = op.q.rows - 1 - index / rowItems;
    Heads heads(op, row, first, end - first);
    body(heads, row, kvHead, own);
    heads.finish();
  });
}

inline void run(const Attend& op, Context& context) {
  const size_t positions = op.window ? std::min(op.window, op.keys.rows) : op.keys.rows;
  eachHeads(op, op.kvHeads, positions, 0, context, [&](Heads& heads, size_t row, size_t kvHead, float*) {
    const Strided keys{op.keys.data + kvHead * (op.keys.columns / op.kvHeads), op.keys.stride};
    const Strided values{op.values.data + kvHead * (op.values.columns / op.kvHeads), op.values.stride};
    heads.addWindow(keys, values, op.keys.rows - op.q.rows + row + 1, op.window, context);
  });
}

// The thing of `count` that a number in a list names, or `count` if it names none.
inline size_t named(float number, size_t count) { return number >= 0 && double(number) < count ? size_t(number) : count; }

inline void run(const AttendChosen& op, Context& context) {
  const size_t width = op.entries.columns, positions = op.chosen.columns + op.recent.rows;
  eachHeads(op, 1, positions, kSpanPositions * width, context, [&](Heads& heads, size_t row, size_t, float* own) {
    // A span is gathered once, and every head then finds it in the core's cache.
    const Strided gathered{own, width}, recent{op.recent.data, op.recent.stride};
    for (size_t next = 0; next < op.chosen.columns && !context.aborted();) {
      size_t span = 0;
      for (; next < op.chosen.columns && span < kSpanPositions; next++) {
        const size_t entry = named(op.chosen.row(row)[next], op.entries.rows);
        if (entry < op.entries.rows) std::memcpy(gathered.row(span++), op.entries.row(entry), width * sizeof(float));
      }
      if (span > 0) heads.addSpan(gathered, gathered, span);
    }
    if (op.recent.rows) heads.addWindow(recent, recent, op.recent.rows - op.q.rows + row + 1, op.window, context);
    });
}
