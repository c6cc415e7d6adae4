// The operations that treat each row alone.

// The work of an element that is only moved, and of one that goes through an exponential.
constexpr size_t kPlainWork = 8, kCurvedWork = 32;

// Calls body(row, column, count) on pieces of rows, so that one very long row is shared and can be aborted too.
template <class Body>
void eachPiece(const Tensor& shape, size_t elementWork, Context& context, const Body& body) {
  const size_t width = std::min(shape.columns, Context::kTileWork / kPlainWork);
  const size_t pieces = divideUp(shape.columns, width);
  context.each(shape.rows * pieces, width * elementWork, 0, [&](size_t index, float*) {
    const size_t column = index % pieces * width;
    body(index / pieces, column, std::min(width, shape.columns - column));
  });
}

inline void addScaled(const float* x, float scale, const float* y, float* out, size_t columns) {
  eachVector(columns,
             [=](size_t c, size_t n) { store(out + c, multiplyAdd(splat(scale), load(y + c, n), load(x + c, n)), n); });
}

inline void weightedSum(const float* weights, size_t count, const float* rows, size_t stride, float* out,
                        size_t columns) {
  scaleRow(rows, weights[0], out, columns);
  for (size_t i = 1; i < count; i++) addScaled(out, weights[i], rows + i * stride, out, columns);
}

inline float inverseRms(const float* x, size_t columns, float eps) {
  return 1 / std::sqrt(dot(x, x, columns) / float(columns) + eps);
}

inline void run(const Copy& op, Context& context) {
  eachPiece(op.out, kPlainWork, context, [&](size_t row, size_t column, size_t count) {
    std::memmove(op.out.row(row) + column, op.x.row(row) + column, count * sizeof(float));
  });
}

inline void run(const Write& op, Context& context) { run(Copy{op.values, op.out}, context); }
inline void run(const Read& op, Context& context) { run(Copy{op.x, op.into}, context); }

inline void run(const Zero& op, Context& context) {
  eachPiece(op.out, kPlainWork, context, [&](size_t row, size_t column, size_t count) {
    std::memset(op.out.row(row) + column, 0, count * sizeof(float));
  });
}

inline void run(const Add& op, Context& context) {
  eachPiece(op.out, kPlainWork, context, [&](size_t row, size_t column, size_t count) {
    addScaled(op.x.row(row) + column, op.scale, op.y.row(row) + column, op.out.row(row) + column, count);
  });
}

inline void run(const AddBias& op, Context& context) {
  eachPiece(op.out, kPlainWork, context, [&](size_t row, size_t column, size_t count) {
    const float id = op.ids.rows > 0 ? op.ids.row(row)[0] : 0;
    float *x = op.x.row(row) + column, *out = op.out.row(row) + column;
    if (id >= 0 && id < float(op.bias.rows)) addScaled(x, 1, op.bias.row(size_t(id)) + column, out, count);
    else std::memmove(out, x, count * sizeof(float));
  });
}

inline void run(const Gelu& op, Context& context) {
  const bool isTanh = op.curve == Curve::kTanh;
  eachPiece(op.out, kCurvedWork, context, [&](size_t row, size_t column, size_t count) {
    const float* in = op.x.row(row) + column;
    float* out = op.out.row(row) + column;
    eachVector(count, [=](size_t c, size_t n) {
      const Floats x = load(in + c, n);
      // (1 + tanh(y)) / 2 = σ(2y)
      const Floats share =
          isTanh ? sigmoid(x * multiplyAdd(x * x, splat(0.0713548163f), splat(1.59576912f))) : normalCdf(x);
      store(out + c, x * share, n);
    });
  });
}

inline void run(const SigmoidGate& op, Context& context) {
  eachPiece(op.out, kCurvedWork, context, [&](size_t row, size_t column, size_t count) {
    const float *x = op.x.row(row) + column, *gate = op.gate.row(row) + column;
    float* out = op.out.row(row) + column;
    eachVector(count, [=](size_t c, size_t n) { store(out + c, load(x + c, n) * sigmoid(load(gate + c, n)), n); });
  });
}

inline void run(const Glu& op, Context& context) {
  eachPiece(op.out, kCurvedWork, context, [&](size_t row, size_t column, size_t count) {
    activate(op.gate.row(row) + column, op.up.row(row) + column, op.out.row(row) + column, count, op.activation);
  });
}

inline void run(const Rotate& op, Context& context) {
  const size_t pairs = op.table.columns / 2;
  context.each(op.x.rows, op.x.columns * kPlainWork, 0, [&](size_t row, float*) {
    const float* table = op.table.row(row);
    if (op.out.data != op.x.data) std::memmove(op.out.row(row), op.x.row(row), op.x.columns * sizeof(float));
    for (size_t first = op.before; first < op.x.columns; first += op.before + 2 * pairs + op.after) {
      float* x = op.out.row(row) + first;
      if (op.adjacent) {
        for (size_t i = 0; i < pairs; i++) {
          const float a = x[2 * i], b = x[2 * i + 1];
          x[2 * i] = a * table[i] - b * table[pairs + i];
          x[2 * i + 1] = b * table[i] + a * table[pairs + i];
        }
        continue;
      }
      eachVector(pairs, [=](size_t c, size_t n) {
        const Floats a = load(x + c, n), b = load(x + pairs + c, n);
        const Floats cos = load(table + c, n), sin = load(table + pairs + c, n);
        store(x + c, a * cos - b * sin, n);
        store(x + pairs + c, b * cos + a * sin, n);
      });
    }
  });
}

inline void run(const LayerNorm& op, Context& context) {
  const size_t width = op.weight.columns;
  context.each(op.x.rows, 2 * op.x.columns * kPlainWork, 0, [&](size_t row, float*) {
    for (size_t first = 0; first < op.x.columns; first += width) {
      const float* x = op.x.row(row) + first;
      float* out = op.out.row(row) + first;
      Floats sum{};
      eachVector(width, [&](size_t c, size_t n) { sum += load(x + c, n); });
      const float mean = sumLanes(sum) / float(width);
      eachVector(width, [=](size_t c, size_t n) { store(out + c, load(x + c, n) - mean, n); });
      const float factor = inverseRms(out, width, op.eps);
      eachVector(width, [&](size_t c, size_t n) {
        const Floats bias = op.bias.rows ? load(op.bias.data + c, n) : Floats{};
        store(out + c, multiplyAdd(load(out + c, n) * factor, load(op.weight.data + c, n), bias), n);
      });
    }
  });
}

inline void run(const RmsNorm& op, Context& context) {
  const size_t width = op.weight.columns;
  const float* weight = op.weight.data;
  context.each(op.x.rows, op.x.columns * kPlainWork, 0, [&](size_t row, float*) {
    for (size_t first = 0; first < op.x.columns; first += width) {
      const float* x = op.x.row(row) + first;
      float* out = op.out.row(row) + first;
      const float factor = inverseRms(x, width, op.eps);
      eachVector(width, [=](size_t c, size_t n) { store(out + c, load(x + c, n) * factor * load(weight + c, n), n); });
    }
  });
}

inline void run(const Mix& op, Context& context) {
  if (op.x.rows == 0) return;
  const size_t width = op.out.columns, count = op.x.columns / width;
  float* probe = context.input.reserve<float>(width);
  eachVector(width, [&](size_t c, size_t n) {
    store(probe + c, load(op.norm.data + c, n) * load(op.projection.data + c, n), n);
  });
  context.each(op.x.rows, op.x.columns * kPlainWork, count, [&](size_t row, float* scores) {
    const float* x = op.x.row(row);
    for (size_t i = 0; i < count; i++) {
      scores[i] = dot(probe, x + i * width, width) * inverseRms(x + i * width, width, op.eps);
    }
    softmax(scores, count);
    weightedSum(scores, count, x, width, op.out.row(row), width);
  });
}

inline void run(const Combine& op, Context& context) {
  const size_t count = op.weights.columns;
  eachPiece(op.out, count * sizeof(float), context, [&](size_t row, size_t column, size_t columns) {
    weightedSum(op.weights.row(row), count, op.slots.row(row * count) + column, op.slots.stride,
                op.out.row(row) + column, columns);
  });
}

inline void run(const Route& op, Context& context) {
  const size_t experts = op.logits.columns, chosen = op.ids.columns;
  context.each(op.logits.rows, experts * 2 * kCurvedWork, experts + 3 * chosen, [&](size_t row, float* own) {
    size_t* ids = reinterpret_cast<size_t*>(own);
    float *ranks = own + 2 * chosen, *scores = ranks + chosen;
    std::memcpy(scores, op.logits.row(row), experts * sizeof(float));
    if (op.scoring == Scoring::kSoftmax) {
      softmax(scores, experts);
    } else if (op.scoring == Scoring::kSqrtsoftplus) {
      eachVector(experts, [=](size_t c, size_t n) { store(scores + c, softplus(load(scores + c, n)), n); });
      for (size_t id = 0; id < experts; id++) scores[id] = std::sqrt(scores[id]);
    } else {
      eachVector(experts, [=](size_t c, size_t n) { store(scores + c, sigmoid(load(scores + c, n)), n); });
    }
    // An insertion sort of the best so far. Only a strictly better rank moves ahead, so the lower id wins a tie.
    for (size_t id = 0; id < experts; id++) {
      float rank = scores[id] + (op.bias.rows ? op.bias.data[id] : 0.0f);
      if (std::isnan(rank)) rank = -kInfinity;
      if (id >= chosen && rank <= ranks[chosen - 1]) continue;
      size_t place = std::min(id, chosen - 1);
      for (; place > 0 && rank > ranks[place - 1]; place--) {
        ranks[place] = ranks[place - 1];
        ids[place] = ids[place - 1];
      }
      ranks[place] = rank;
      ids[place] = id;
    }
    float sum = 0;
    for (size_t i = 0; i < chosen; i++) sum += scores[ids[i]];
    for (size_t i = 0; i < chosen; i++) {
      op.ids.row(row)[i] = float(ids[i]);
      op.weights.row(row)[i] = op.scale * (op.renormalize ? scores[ids[i]] / (sum + 1e-20f) : scores[ids[i]]);
    }
  });
}
