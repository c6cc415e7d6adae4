// KDA's two recurrences. Rows follow one another, so the threads share channels or heads.

inline void run(const Convolve& op, Context& context) {
  constexpr size_t kTileChannels = 256;
  const size_t taps = op.taps.columns, past = op.history.rows;
  const auto input = [&](size_t time) { return time < past ? op.history.row(time) : op.x.row(time - past); };
  const size_t channelWork = (op.x.rows + 1) * kCurvedWork;
  context.tiles(
      op.x.columns, kTileChannels, channelWork, taps * kTileChannels, [&](size_t begin, size_t end, float* w) {
        for (size_t c = begin; c < end; c++) {
          for (size_t j = 0; j < taps; j++) w[j * kTileChannels + c - begin] = op.taps.row(c)[j];
        }
        for (size_t t = 0; t < op.x.rows; t++) {
          eachVector(end - begin, [&](size_t c, size_t n) {
            Floats sum{};
            for (size_t j = 0; j < taps; j++) {
              sum = multiplyAdd(load(w + j * kTileChannels + c, n), load(input(t + j) + begin + c, n), sum);
            }
            store(op.out.row(t) + begin + c, sum * sigmoid(sum), n);
          });
        }
        for (size_t i = 0; i < past; i++) {
          std::memmove(op.history.row(i) + begin, input(op.commitRows + i) + begin, (end - begin) * sizeof(float));
        }
      });
}

// One row's operands for one head.
struct DeltaStep {
  size_t width;
  const float *q, *k, *v, *decay;
  float beta;
  float* out;
};

// Value columns do not mix, so V vectors of them go through both passes together. The last has `count` lanes.
template <size_t V>
K3_INLINE void advanceColumns(DeltaStep step, float* state, size_t stride, size_t column, size_t count) {
  Floats update[V] = {}, out[V] = {};
  for (size_t i = 0; i < step.width; i++) {
    const Floats key = splat(step.k[i] * step.decay[i]);
    K3_UNROLL for (size_t v = 0; v < V; v++) {
      update[v] = multiplyAdd(load(state + i * stride + column + v * kLanes, count), key, update[v]);
    }
  }
  K3_UNROLL for (size_t v = 0; v < V; v++) {
    update[v] = step.beta * (load(step.v + column + v * kLanes, count) - update[v]);
  }
  for (size_t i = 0; i < step.width; i++) {
    const Floats decay = splat(step.decay[i]), key = splat(step.k[i]), query = splat(step.q[i]);
    K3_UNROLL for (size_t v = 0; v < V; v++) {
      float* at = state + i * stride + column + v * kLanes;
      const Floats next = multiplyAdd(key, update[v], load(at, count) * decay);
      store(at, next, count);
      out[v] = multiplyAdd(next, query, out[v]);
    }
  }
  K3_UNROLL for (size_t v = 0; v < V; v++) store(step.out + column + v * kLanes, out[v], count);
}

inline void advance(const DeltaStep& step, float* state, size_t stride) {
  size_t c = 0;
  for (; c + 4 * kLanes <= step.width; c += 4 * kLanes) advanceColumns<4>(step, state, stride, c, kLanes);
  for (; c < step.width; c += kLanes) advanceColumns<1>(step, state, stride, c, step.width - c);
}

inline void run(const DeltaRule& op, Context& context) {
  const size_t d = op.state.columns, draftFloats = op.commitRows < op.q.rows ? d * d : 0;
  context.each(op.beta.columns, (op.q.rows + 1) * d * d * 4, 3 * d + draftFloats, [&](size_t head, float* own) {
    float *q = own, *k = q + d, *decay = k + d, *draft = decay + d;
    const size_t first = head * d;
    float* state = op.state.row(first);
    size_t stride = op.state.stride;
    const Floats rate = exp(splat(op.aLog.data[head]));
    for (size_t t = 0; t < op.q.rows && !context.aborted(); t++) {
      if (t == op.commitRows) {
        for (size_t i = 0; i < d; i++) std::memcpy(draft + i * d, state + i * stride, d * sizeof(float));
        state = draft;
        stride = d;
      }
      const float *rawQ = op.q.row(t) + first, *rawK = op.k.row(t) + first;
      scaleRow(rawQ, 1 / (std::sqrt(dot(rawQ, rawQ, d) + 1e-6f) * std::sqrt(float(d))), q, d);
      scaleRow(rawK, 1 / std::sqrt(dot(rawK, rawK, d) + 1e-6f), k, d);
      eachVector(d, [&](size_t c, size_t n) {
        const Floats f = load(op.forget.row(t) + first + c, n) + load(op.forgetBias.data + first + c, n);
        store(decay + c, exp(op.lowerBound == 0 ? -rate * softplus(f) : op.lowerBound * sigmoid(rate * f)), n);
      });
      const float beta = sigmoid(splat(op.beta.row(t)[head]))[0];
      advance({d, q, k, op.v.row(t) + first, decay, beta, op.out.row(t) + first}, state, stride);
    }
  });
}
