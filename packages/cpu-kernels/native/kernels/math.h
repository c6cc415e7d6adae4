// Elementary functions to a few float32 ulps, and reductions. NaN goes through all of them.

K3_INLINE Floats magnitude(Floats x) { return Floats(Ints(x) & 0x7fffffff); }
K3_INLINE Floats atMost(Floats x, float limit) { return x > limit ? splat(limit) : x; }
K3_INLINE Floats atLeast(Floats x, float limit) { return x < limit ? splat(limit) : x; }

// Adding this rounds a small float to a whole number, ties to even, and leaves that number in the low bits.
constexpr float kRounder = 0x1.8p23f;
constexpr int32_t kRounderBits = 0x4b400000;

// e^x = power * (1 + rest). `power` is 0 below e^-87.7 and infinite above e^88.4.
struct Exponential {
  Floats power, rest;
};

K3_INLINE Exponential exponential(Floats x) {
  x = atLeast(atMost(x, 88.7f), -88.0f);
  const Floats shifted = multiplyAdd(x, splat(1.44269504f), splat(kRounder)), n = shifted - kRounder;
  // ln 2 in two parts, the first so short that its product with n is exact.
  const Floats r = multiplyAdd(n, splat(-1.42860682e-6f), multiplyAdd(n, splat(-0.693145752f), x));
  Floats series = splat(1.0f / 5040);
  series = multiplyAdd(series, r, splat(1.0f / 720));
  series = multiplyAdd(series, r, splat(1.0f / 120));
  series = multiplyAdd(series, r, splat(1.0f / 24));
  series = multiplyAdd(series, r, splat(1.0f / 6));
  series = multiplyAdd(series, r, splat(1.0f / 2));
  return {Floats(shiftLeft(Ints(shifted + 127.0f), 23)), multiplyAdd(series, r * r, r)};
}

K3_INLINE Floats exp(Floats x) {
  const Exponential e = exponential(x);
  return e.power * (e.rest + 1.0f);
}

K3_INLINE Floats sigmoid(Floats x) { return 1.0f / (1.0f + exp(-x)); }

// Through e^2x - 1, which keeps its relative accuracy near zero.
K3_INLINE Floats tanh(Floats x) {
  const Exponential e = exponential(atMost(magnitude(x), 10.0f) * 2.0f);
  const Floats grown = multiplyAdd(e.power, e.rest, e.power - 1.0f);
  return Floats(Ints(grown / (grown + 2.0f)) | (Ints(x) & INT32_MIN));
}

// The normal distribution's Φ, by formula 7.1.26 of Abramowitz and Stegun, which is within 1e-7.
K3_INLINE Floats normalCdf(Floats x) {
  const Floats t = 1.0f / multiplyAdd(magnitude(x), splat(0.231641888f), splat(1.0f));
  Floats series = multiplyAdd(splat(1.061405429f), t, splat(-1.453152027f));
  series = multiplyAdd(series, t, splat(1.421413741f));
  series = multiplyAdd(series, t, splat(-0.284496736f));
  series = multiplyAdd(series, t, splat(0.254829592f));
  const Floats tail = 0.5f * t * series * exp(-0.5f * x * x);
  return x < 0.0f ? tail : 1.0f - tail;
}

// max(x, 0) + ln(1 + y) with y = e^-|x|, and ln(1 + y) = 2 atanh(y / (2 + y)).
K3_INLINE Floats softplus(Floats x) {
  const Floats y = exp(-magnitude(x)), z = y / (2.0f + y);
  Floats series{};
  K3_UNROLL for (int n = 15; n > 0; n -= 2) series = multiplyAdd(series, z * z, splat(2.0f / float(n)));
  return multiplyAdd(series, z, atLeast(x, 0.0f));
}

K3_INLINE Floats cap(Floats x, float limit) { return limit == 0 ? x : limit * tanh(x / limit); }

inline void activate(const float* gate, const float* up, float* out, size_t columns, Activation activation) {
  const float limit = activation.limit == 0 ? kInfinity : activation.limit;
  eachVector(columns, [=](size_t c, size_t n) {
    const Floats g = atMost(load(gate + c, n), limit), u = atLeast(atMost(load(up + c, n), limit), -limit);
    store(out + c, cap(g, activation.gateCap) * sigmoid(g) * cap(u, activation.upCap), n);
  });
}

inline float dot(const float* a, const float* b, size_t columns) {
  Floats sums[4] = {};
  size_t c = 0;
  for (; c + 4 * kLanes <= columns; c += 4 * kLanes) {
    K3_UNROLL for (size_t i = 0; i < 4; i++) {
      sums[i] = multiplyAdd(load(a + c + i * kLanes), load(b + c + i * kLanes), sums[i]);
    }
  }
  for (; c < columns; c += kLanes) sums[0] = multiplyAdd(load(a + c, columns - c), load(b + c, columns - c), sums[0]);
  return sumLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

inline void scaleRow(const float* x, float factor, float* out, size_t columns) {
  eachVector(columns, [=](size_t c, size_t n) { store(out + c, load(x + c, n) * factor, n); });
}

// Replaces each x by e^(x - shift), and returns the sum.
inline float exponentiate(float* x, size_t count, float shift) {
  Floats sum{};
  eachVector(count, [&](size_t c, size_t n) {
    store(x + c, exp(load(x + c, n) - shift), n);
    sum += load(x + c, n);
  });
  return sumLanes(sum);
}

inline float largest(const float* x, size_t count) {
  Floats most = splat(-kInfinity);
  size_t c = 0;
  for (; c + kLanes <= count; c += kLanes) most = load(x + c) > most ? load(x + c) : most;
  float result = -kInfinity;
  K3_UNROLL for (size_t lane = 0; lane < kLanes; lane++) result = most[lane] > result ? most[lane] : result;
  for (; c < count; c++) result = x[c] > result ? x[c] : result;
  return result;
}

inline void softmax(float* x, size_t count) { scaleRow(x, 1 / exponentiate(x, count, largest(x, count)), x, count); }

// The largest |x|. Compared as integers, NaN beats every number, so it reaches the scale and then the output.
class Peak {
 public:
  K3_INLINE void add(Floats x) {
    const Ints bits = Ints(magnitude(x));
    most_ = bits > most_ ? bits : most_;
  }
  K3_INLINE float value() const {
    int32_t bits = 0;
    for (size_t lane = 0; lane < kLanes; lane++) bits = most_[lane] > bits ? most_[lane] : bits;
    return load<float>(&bits);
  }

 private:
  Ints most_ = {};
};

// x / scale to the nearest whole number. A subnormal scale is so coarse that the quotient can pass `limit`.
K3_INLINE Ints roundScaled(Floats x, float scale, float limit) {
  if (!(scale > 0 && scale < kInfinity)) return Ints{};
  return Ints(atLeast(atMost(x / scale, limit), -limit) + kRounder) - kRounderBits;
}
