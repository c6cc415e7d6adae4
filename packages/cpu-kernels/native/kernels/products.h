// The operations on weights: they pack their inputs once, then share tiles of weight rows between the threads.

// Tokens packed at a time. It bounds the working memory, and weights read once per slab no longer wait for memory.
constexpr size_t kSlabTokens = 256;
// A multiple of every register tile. One chunk of this many rows fits L2.
constexpr size_t kTileRows = 96;

enum class Packing { kFloats, kShorts, kBlocks };

inline Packing packingFor(const Weights& weights, bool exact) {
  if (!exact && weights.format == Format::kInt8) return Packing::kShorts;
  return !exact && weights.format == Format::kMxfp4 ? Packing::kBlocks : Packing::kFloats;
}

// Up to kSlabTokens rows of x, in the form that a product reads.
struct Packed {
  Packing packing;
  size_t tokens, columns;
  uint8_t* data;
  bool hasVnni;
  float scales[kSlabTokens];

  Packed(Packing packing, size_t tokens, size_t columns) : packing(packing), tokens(tokens), columns(columns) {}

  size_t bytes() const {
    if (packing == Packing::kFloats) return Chunks<float>::bytes(tokens, columns);
    if (packing == Packing::kShorts) return Chunks<int16_t>::bytes(tokens, columns);
    return tokens * (columns / kBlockColumns) * sizeof(InputBlock);
  }

  void set(size_t token, const float* x) {
    if (packing == Packing::kFloats) packFloats(x, columns, data, tokens, token);
    if (packing == Packing::kShorts) scales[token] = packShorts(x, columns, data, tokens, token);
    if (packing == Packing::kBlocks) packBlocks(x, columns, data, tokens, token, hasVnni);
  }

  void fill(float* const* x, Scratch& scratch, Context& context) {
    data = scratch.reserve(bytes());
    hasVnni = kKnowsVnni && context.hasVnni;
    context.each(tokens, columns * 16, 0, [&](size_t token, float*) { set(token, x[token]); });
  }
};

inline void multiplyFloats(const Weights& weights, size_t begin, size_t end, uint8_t* data, size_t tokens,
                           float* const* out) {
  withFormat(weights.format, [&](auto format) {
    multiplyDense<FloatArithmetic<format.value>>(weights, begin, end, data, nullptr, tokens, out);
  });
}

template <bool kVnni>
void multiplyIntegers(const Weights& weights, size_t begin, size_t end, const Packed& x, float* const* out,
                      float* panel) {
  if (x.packing == Packing::kBlocks) return multiplyMxfp4<kVnni>(weights, begin, end, x.data, x.tokens, out, panel);
  multiplyDense<IntegerArithmetic<kVnni>>(weights, begin, end, x.data, x.scales, x.tokens, out);
}

inline void multiply(const Weights& weights, size_t begin, size_t end, const Packed& x, float* const* out,
                     float* panel) {
  if (x.packing == Packing::kFloats) return multiplyFloats(weights, begin, end, x.data, x.tokens, out);
  (x.hasVnni ? multiplyIntegers<kKnowsVnni> : multiplyIntegers<false>)(weights, begin, end, x, out, panel);
}

// Calls body(begin, end, panel) for tiles of rows: long ones keep the streams going, but every thread needs several.
template <class Body>
void eachRowTile(const Weights& weights, size_t tokens, Context& context, const Body& body) {
  const size_t rowWork = weights.rowBytes + weights.columns * (tokens - 1) / 2;
  const bool isStreamed = tokens <= (weights.format == Format::kMxfp4 ? 4 * kGroup : kGroup);
  const size_t streamRows = divideUp(4 * Context::kTileWork, weights.rowBytes);
  const size_t longest = isStreamed ? roundUp(streamRows, kTileRows) : kTileRows;
  const size_t fair = roundUp(divideUp(weights.rows, (isStreamed ? 3 : 8) * context.threads()), kLanes > 12 ? 16 : 24);
  context.tiles(weights.rows, std::min(longest, fair), rowWork, mxfp4PanelFloats(weights.columns), body);
}

inline void project(const Weights& weights, bool exact, float* const* x, size_t tokens, float* const* out,
                    Context& context) {
  Packed packed(packingFor(weights, exact), tokens, weights.columns);
  packed.fill(x, context.input, context);
  eachRowTile(weights, tokens, context,
              [&](size_t begin, size_t end, float* panel) { multiply(weights, begin, end, packed, out, panel); });
}

inline void run(const Linear& op, Context& context) {
  float *x[kSlabTokens], *out[kSlabTokens];
  for (size_t first = 0; first < op.x.rows; first += kSlabTokens) {
    const size_t tokens = std::min(op.x.rows - first, size_t{kSlabTokens});
    for (size_t t = 0; t < tokens; t++) {
      x[t] = op.x.row(first + t);
      out[t] = op.out.row(first + t);
    }
    project(op.weights, op.exact, x, tokens, out, context);
  }
}

inline void run(const Expert& op, Context& context) {
  float *x[kSlabTokens], *gate[kSlabTokens], *up[kSlabTokens], *out[kSlabTokens];
  for (size_t first = 0; first < op.slots.size(); first += kSlabTokens) {
    const size_t tokens = std::min(op.slots.size() - first, size_t{kSlabTokens});
    // The padding keeps the tokens of a tile out of each other's cache sets.
    const size_t stride = 2 * op.gate.rows + 16;
    float* hidden = context.hidden.reserve<float>(tokens * stride);
    for (size_t t = 0; t < tokens; t++) {
      x[t] = op.x.row(op.slots[first + t] / (op.out.rows / op.x.rows));
      gate[t] = hidden + t * stride;
      up[t] = gate[t] + op.gate.rows;
      out[t] = op.out.row(op.slots[first + t]);
    }
    Packed forGate(packingFor(op.gate, op.exact), tokens, op.x.columns);
    Packed forUp(packingFor(op.up, op.exact), tokens, op.x.columns);
    const bool shared = forUp.packing == forGate.packing;
    forGate.fill(x, context.input, context);
    if (!shared) forUp.fill(x, context.otherInput, context);
    eachRowTile(op.gate, tokens, context, [&](size_t begin, size_t end, float* panel) {
      multiply(op.gate, begin, end, forGate, gate, panel);
      multiply(op.up, begin, end, shared ? forGate : forUp, up, panel);
      for (size_t t = 0; t < tokens; t++) {
        activate(gate[t] + begin, up[t] + begin, gate[t] + begin, end - begin, op.activation);
      }
    });
    project(op.down, op.exact, gate, tokens, out, context);
  }
}

// Each pair becomes one value, at the front of the same row.
inline void activatePairs(float* values, const BiasedExpert& op) {
  const float limit = op.limit == 0 ? kInfinity : op.limit;
  for (size_t c = 0; c < op.down.columns; c += kLanes) {
    float gates[kLanes], ups[kLanes];
    for (size_t i = 0, at = 2 * c; i < kLanes; i++, at += 2) {
      gates[i] = values[at] + op.bias.data[at];
      ups[i] = values[at + 1] + op.bias.data[at + 1];
    }
    const Floats g = atMost(load(gates, kLanes), limit), u = atLeast(atMost(load(ups, kLanes), limit), -limit);
    store(values + c, (u + splat(1)) * g * sigmoid(g * op.alpha), kLanes);
  }
}

inline void run(const BiasedExpert& op, Context& context) {
  float *x[kSlabTokens], *hidden[kSlabTokens], *out[kSlabTokens];
  for (size_t first = 0; first < op.slots.size(); first += kSlabTokens) {
    const size_t tokens = std::min(op.slots.size() - first, size_t{kSlabTokens}), stride = op.gateUp.rows + 16;
    float* rows = context.hidden.reserve<float>(tokens * stride);
    for (size_t t = 0; t < tokens; t++) {
      x[t] = op.x.row(op.slots[first + t] / (op.out.rows / op.x.rows));
      hidden[t] = rows + t * stride;
      out[t] = op.out.row(op.slots[first + t]);
    }
    project(op.gateUp, op.exact, x, tokens, hidden, context);
    context.each(tokens, op.gateUp.rows * 16, 0, [&](size_t t, float*) { activatePairs(hidden[t], op); });
    project(op.down, op.exact, hidden, tokens, out, context);
  }
}

template <Format kFormat>
void quantizeRow(const Weights& from, const Weights& to) {
  const uint8_t* values = from.values;
  uint8_t* out = to.values;
  const size_t columns = from.columns;
  Peak peak;
  for (size_t c = 0; c < columns; c += kLanes) peak.add(loadWeights<kFormat>(values, nullptr, 0, c));
  const float scale = peak.value() / 127;
  store(to.scales, scale);
  for (size_t c = 0; c < columns; c += kLanes) {
    store(out + c, narrow(roundScaled(loadWeights<kFormat>(values, nullptr, 0, c), scale, 127)));
  }
}

inline void run(const Quantize& op, Context& context) {
  context.each(op.out.rows, op.out.columns * 4, 0, [&](size_t row, float*) {
    withFormat(op.weights.format, [&](auto format) {
      if constexpr (!isScaled(format.value)) quantizeRow<format.value>(op.weights.slice(row, 1), op.out.slice(row, 1));
    });
  });
}
