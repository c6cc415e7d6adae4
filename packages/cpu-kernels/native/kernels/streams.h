// Hyper-connections.

// As in the table of operations.
constexpr size_t kMostStreams = 16;

// Divides each of n lines of a matrix by (its sum + eps).
inline void balance(float* matrix, size_t n, size_t lineStep, size_t step, float eps) {
  for (size_t line = 0; line < n; line++) {
    float *own = matrix + line * lineStep, sum = 0;
    for (size_t i = 0; i < n; i++) sum += own[i * step];
    for (size_t i = 0; i < n; i++) own[i * step] /= sum + eps;
  }
}

inline void run(const WeighStreams& op, Context& context) {
  const size_t n = op.streams;
  context.each(op.x.rows, op.x.columns * kPlainWork, 0, [&](size_t row, float*) {
    const float factor = inverseRms(op.x.row(row), op.x.columns, op.normEps);
    float *m = op.out.row(row), *carried = m + 2 * n;
    for (size_t c = 0; c < op.out.columns; c++) {
      m[c] = op.logits.row(row)[c] * factor * op.scale.data[std::min(c / n, size_t{2})] + op.base.data[c];
    }
    for (size_t i = 0; i < n; i++) {
      m[i] = sigmoid(splat(m[i]))[0] + op.eps;
      m[n + i] = 2 * sigmoid(splat(m[n + i]))[0];
      softmax(carried + i * n, n);
    }
    for (size_t c = 0; c < n * n; c++) carried[c] += op.eps;
    for (size_t turn = 0; turn < op.iterations; turn++) {
      if (turn > 0) balance(carried, n, n, 1, op.eps);
      balance(carried, n, 1, n, op.eps);
    }
  });
}

inline void run(const MixStreams& op, Context& context) {
  const size_t streams = op.streams, width = op.y.columns;
  eachPiece(op.y, streams * kCurvedWork, context, [&](size_t row, size_t column, size_t count) {
    const float *post = op.weights.row(row) + streams, *carried = post + streams, *y = op.y.row(row) + column;
    float* x = op.x.row(row) + column;
    eachVector(count, [=](size_t c, size_t n) {
      Floats old[kMostStreams];
      for (size_t i = 0; i < streams; i++) old[i] = load(x + i * width + c, n);
      for (size_t j = 0; j < streams; j++) {
        Floats sum = load(y + c, n) * post[j];
        for (size_t i = 0; i < streams; i++) sum = multiplyAdd(splat(carried[i * streams + j]), old[i], sum);
        store(x + j * width + c, sum, n);
      }
    });
  });
}

inline void run(const GateStreams& op, Context& context) {
  const size_t streams = op.qWeight.rows, width = op.value.columns;
  context.each(op.x.rows * streams, width * kCurvedWork, 0, [&](size_t index, float*) {
    const size_t row = index / streams, stream = index % streams;
    float* x = op.x.row(row) + stream * width;
    const float *key = op.keys.row(row) + stream * width, *q = op.qWeight.row(stream), *k = op.kWeight.row(stream);
    Floats sum{};
    eachVector(width, [&](size_t c, size_t n) {
      sum = multiplyAdd(load(x + c, n) * load(q + c, n), load(key + c, n) * load(k + c, n), sum);
    });
    const float d = sumLanes(sum) * inverseRms(x, width, op.eps) * inverseRms(key, width, op.eps) / std::sqrt(float(width));
    const float root = std::sqrt(std::max(std::abs(d), 1e-6f));
    addScaled(x, sigmoid(splat(d < 0 ? -root : root))[0], op.value.row(row), x, width);
  });
}
