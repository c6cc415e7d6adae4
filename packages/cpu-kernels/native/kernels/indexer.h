// The indexer, and the pooling of its keys. A row's candidates are all keys that it sees, or its listed blocks in turn.

// Ranks are in the order of scores. A candidate that is no key has rank 0, and NaN has rank 1.
inline uint32_t rankOf(float score) {
  score += 0.0f;  // -0 ties with 0.
  const uint32_t bits = load<uint32_t>(&score);
  return std::isnan(score) ? 1 : bits >> 31 ? ~bits : bits | 0x80000000u;
}

inline size_t keysSeen(const Choose& op, size_t row) {
  return std::min(op.keys.rows, (op.start + row + 1) / op.tokensPerKey);
}

inline size_t candidatesOf(const Choose& op, size_t row) {
  return op.within.rows ? op.within.columns * op.blockKeys : keysSeen(op, row);
}

// It lies past the keys that the row sees if the candidate is none.
inline size_t keyOf(const Choose& op, size_t row, size_t candidate) {
  if (!op.within.rows) return candidate;
  return named(op.within.row(row)[candidate / op.blockKeys], op.keys.rows) * op.blockKeys + candidate % op.blockKeys;
}

// Up to kSpanPositions consecutive keys.
inline void rankSpan(const Choose& op, size_t row, size_t first, size_t span, uint32_t* ranks) {
  const size_t heads = op.weights.columns, width = op.keys.columns;
  float products[kSharingHeads * kSpanPositions], sums[kSpanPositions] = {};
  const Strided queries{op.q.row(row), width}, scores{products, kSpanPositions};
  for (size_t head = 0; head < heads; head += kSharingHeads) {
    const size_t count = std::min(heads - head, size_t{kSharingHeads});
    scoreSpan(queries.from(head), count, {op.keys.row(first), op.keys.stride}, span, 1, scores);
    for (size_t h = 0; h < count; h++) {
      const Floats weight = splat(op.weights.row(row)[head + h]);
      eachVector(span, [&](size_t c, size_t n) {
        store(sums + c, multiplyAdd(weight, atLeast(load(scores.row(h) + c, n), 0), load(sums + c, n)), n);
      });
    }
  }
  for (size_t p = 0; p < span; p++) ranks[p] = rankOf(sums[p]);
  if (op.unit == Unit::kBlocks && first + span == keysSeen(op, row)) ranks[span - 1] = UINT32_MAX;
}

// `spare` has room for as many ranks.
inline void listBest(const Choose& op, size_t row, uint32_t* ranks, uint32_t* spare) {
  const size_t size = op.unit == Unit::kBlocks ? op.blockKeys : 1, each = op.unit == Unit::kTokens ? op.tokensPerKey : 1;
  const size_t candidates = candidatesOf(op, row), items = divideUp(candidates, size), k = op.out.columns / each;
  for (size_t i = 0; i < items; i++) {
    spare[i] = ranks[i] = *std::max_element(ranks + i * size, ranks + std::min(candidates, (i + 1) * size));
  }
  // All above the lowest rank that is kept, and the first so many that tie with it.
  uint32_t lowest = k > 0 ? 0 : UINT32_MAX;
  size_t ties = 0;
  if (k > 0 && items > k) {
    std::nth_element(spare, spare + items - k, spare + items);
    lowest = spare[items - k];
    if (lowest > 0) ties = std::count(spare + items - k, spare + items, lowest);
  }
  float *out = op.out.row(row), *end = out + op.out.columns;
  for (size_t i = 0; i < items; i++) {
    if (ranks[i] < lowest || (ranks[i] == lowest && ties == 0)) continue;
    ties -= ranks[i] == lowest;
    for (size_t t = 0; t < each && out < end; t++) *out++ = float(keyOf(op, row, i * size) / size * each + t);
  }
  const size_t tokens = op.start + row + 1;
  for (size_t t = tokens - tokens % each; t < tokens && out < end; t++) *out++ = float(t);
  std::fill(out, end, -1.0f);
}

// The ranks that are held at once, unless one row has more.
constexpr size_t kSlabRanks = 1 << 19;

inline void run(const Choose& op, Context& context) {
  if (op.q.rows == 0) return;
  const size_t most = std::max(candidatesOf(op, op.q.rows - 1), size_t{1});
  const size_t slab = std::min(op.q.rows, divideUp(kSlabRanks, most));
  uint32_t* ranks = context.hidden.reserve<uint32_t>(2 * slab * most);
  // A run of candidates is one of consecutive keys.
  const size_t length = op.within.rows ? op.blockKeys : kSpanPositions, runs = divideUp(most, length);
  for (size_t first = 0; first < op.q.rows && !context.aborted(); first += slab) {
    const size_t rows = std::min(slab, op.q.rows - first);
    context.each(rows * runs, length * op.q.columns, 0, [&](size_t index, float*) {
      const size_t row = first + index / runs, candidate = index % runs * length;
      const size_t key = keyOf(op, row, candidate), end = std::min(key + length, keysSeen(op, row));
      uint32_t* own = ranks + 2 * (row - first) * most + candidate;
      std::fill_n(own, std::min(length, most - candidate), 0);
      for (size_t at = key; at < end; at += kSpanPositions) {
        rankSpan(op, row, at, std::min(end - at, size_t{kSpanPositions}), own + (at - key));
      }
    });
    context.each(rows, most * kCurvedWork, 0, [&](size_t index, float*) {
      listBest(op, first + index, ranks + 2 * index * most, ranks + (2 * index + 1) * most);
    });
  }
}

inline void run(const PoolRows& op, Context& context) {
  eachPiece(op.out, op.members * kCurvedWork, context, [&](size_t group, size_t column, size_t count) {
    eachVector(count, [&](size_t offset, size_t n) {
      const size_t c = column + offset, first = group * op.members;
      const auto logit = [&](size_t i) __attribute__((always_inline)) {
        return load(op.gates.row(first + i) + c, n) + (op.bias.rows ? load(op.bias.row(i) + c, n) : Floats{});
      };
      Floats peak = logit(0), total{}, sum{};
      for (size_t i = 1; i < op.members; i++) peak = logit(i) > peak ? logit(i) : peak;
      for (size_t i = 0; i < op.members; i++) {
        const Floats power = exp(logit(i) - peak);
        total += power;
        sum = multiplyAdd(power, load(op.x.row(first + i) + c, n), sum);
      }
      store(op.out.row(group) + c, sum / total, n);
    });
  });
}
