// The files of this folder are included inside an instruction set's namespace, once for each set: see isa/portable.cc.
// This one comes first, and needs only kLanes.

using Floats = float __attribute__((vector_size(kLanes * 4)));
using Ints = int32_t __attribute__((vector_size(kLanes * 4)));
using Four = float __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(kLanes * 4)));
using Shorts = int16_t __attribute__((vector_size(kLanes * 2)));
using TwiceShorts = int16_t __attribute__((vector_size(kLanes * 4)));
using Bytes = int8_t __attribute__((vector_size(kLanes)));

constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <class T = Floats>
K3_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
K3_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// The end of a row goes through the same vector arithmetic as the rest, padded with zeros.
K3_INLINE Floats load(const float* from, size_t count) {
  if (count >= kLanes) return load(from);
  Floats value{};
  __builtin_memcpy(&value, from, count * sizeof(float));
  return value;
}

K3_INLINE void store(float* to, Floats value, size_t count) {
  if (count >= kLanes) return store(to, value);
  __builtin_memcpy(to, &value, count * sizeof(float));
}

K3_INLINE Floats splat(float value) { return value - Floats{}; }
K3_INLINE Floats toFloats(Ints value) { return __builtin_convertvector(value, Floats); }
K3_INLINE Ints shiftLeft(Ints value, int bits) { return Ints(Words(value) << bits); }

// F16 to float, for a CPU with no instruction for it.
K3_INLINE Floats widenHalvesByBits(Shorts halves) {
  const Ints bits = __builtin_convertvector(halves, Ints), size = (bits & 0x7fff) << 13;
  // A subnormal is taken as 2^-14 more, which makes it normal.
  const Ints subnormal = Ints(Floats(size + (113 << 23)) - 0x1p-14f);
  const Ints widened = size < (1 << 23) ? subnormal : size < (31 << 23) ? size + (112 << 23) : size + (224 << 23);
  return Floats(widened | (bits & INT32_MIN));
}

// Calls body(column, count) for each vector of a row. `count` is a constant for all but the last.
template <class Body>
K3_INLINE void eachVector(size_t columns, const Body& body) {
  size_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) body(column, kLanes);
  if (column < columns) body(column, columns - column);
}

template <size_t N>
using Count = std::integral_constant<size_t, N>;

// The rows of x that share one pass over a register tile of weights.
constexpr size_t kGroup = 4;

// Calls body(first, Count<n>) for groups of kWide, then of kGroup, and then for the rest.
template <size_t kWide = kGroup, class Body>
K3_INLINE void eachGroup(size_t items, const Body& body) {
  size_t first = 0;
  if constexpr (kWide > kGroup) {
    // Two groups of kGroup are faster than a wide one and a narrow one.
    for (; first + kWide <= items && items - first != 2 * kGroup; first += kWide) body(first, Count<kWide>{});
  }
  for (; first + kGroup <= items; first += kGroup) body(first, Count<kGroup>{});
  if (items - first == 3) body(first, Count<3>{});
  if (items - first == 2) body(first, Count<2>{});
  if (items - first == 1) body(first, Count<1>{});
}
