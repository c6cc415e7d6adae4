// MSL's vectors and its functions on them, for the CPU and CUDA stand-ins. Those define K3_FUNCTION, `half` and the
// scalar functions first.
#pragma once

namespace metal {

template <class T, int N> struct vec;

template <class T> struct alignas(2 * sizeof(T)) vec<T, 2> {
  using Scalar = T;
  T x, y;
  vec() = default;
  K3_FUNCTION constexpr vec(T all) : x(all), y(all) {}
  template <class X, class Y> K3_FUNCTION constexpr vec(X x, Y y) : x(T(x)), y(T(y)) {}
  template <class U> K3_FUNCTION explicit constexpr vec(vec<U, 2> v) : x(T(v.x)), y(T(v.y)) {}
  K3_FUNCTION T& operator[](uint i) { return reinterpret_cast<T*>(this)[i]; }
  K3_FUNCTION T operator[](uint i) const { return i == 0 ? x : y; }
};

template <class T> struct alignas(4 * sizeof(T)) vec<T, 4> {
  using Scalar = T;
  T x, y, z, w;
  vec() = default;
  K3_FUNCTION constexpr vec(T all) : x(all), y(all), z(all), w(all) {}
  template <class X, class Y, class Z, class W>
  K3_FUNCTION constexpr vec(X x, Y y, Z z, W w) : x(T(x)), y(T(y)), z(T(z)), w(T(w)) {}
  K3_FUNCTION constexpr vec(vec<T, 2> low, vec<T, 2> high) : x(low.x), y(low.y), z(high.x), w(high.y) {}
  template <class U> K3_FUNCTION explicit constexpr vec(vec<U, 4> v) : x(T(v.x)), y(T(v.y)), z(T(v.z)), w(T(v.w)) {}
  K3_FUNCTION T& operator[](uint i) { return reinterpret_cast<T*>(this)[i]; }
  K3_FUNCTION T operator[](uint i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

#define K3_VECTOR template <class T, int N> K3_FUNCTION vec<T, N>
#define K3_EACH(expression)                                    \
  vec<T, N> result;                                            \
  _Pragma("unroll") for (int i = 0; i < N; i++) result[i] = T(expression); \
  return result;
#define K3_OPERATOR(op)                                                                            \
  K3_VECTOR operator op(vec<T, N> a, vec<T, N> b) { K3_EACH(a[i] op b[i]) }                        \
  K3_VECTOR operator op(vec<T, N> a, typename vec<T, N>::Scalar b) { return a op vec<T, N>(b); }   \
  K3_VECTOR operator op(typename vec<T, N>::Scalar a, vec<T, N> b) { return vec<T, N>(a) op b; }   \
  template <class T, int N, class B> K3_FUNCTION vec<T, N>& operator op##=(vec<T, N>& a, B b) { return a = a op b; }

K3_OPERATOR(+)
K3_OPERATOR(-)
K3_OPERATOR(*)
K3_OPERATOR(/)
K3_OPERATOR(&)
K3_OPERATOR(|)
K3_OPERATOR(^)
K3_OPERATOR(<<)
K3_OPERATOR(>>)
K3_VECTOR operator-(vec<T, N> a) { K3_EACH(-a[i]) }
K3_VECTOR operator~(vec<T, N> a) { K3_EACH(~a[i]) }
K3_VECTOR fma(vec<T, N> a, vec<T, N> b, vec<T, N> c) { K3_EACH(fma(a[i], b[i], c[i])) }
K3_VECTOR min(vec<T, N> a, vec<T, N> b) { K3_EACH(min(a[i], b[i])) }
K3_VECTOR max(vec<T, N> a, vec<T, N> b) { K3_EACH(max(a[i], b[i])) }
K3_VECTOR abs(vec<T, N> a) { K3_EACH(abs(a[i])) }
K3_VECTOR fabs(vec<T, N> a) { K3_EACH(fabs(a[i])) }
K3_VECTOR rint(vec<T, N> a) { K3_EACH(rint(a[i])) }

#undef K3_OPERATOR
#undef K3_EACH
#undef K3_VECTOR

template <class T> K3_FUNCTION T clamp(T value, T low, T high) { return min(max(value, low), high); }
template <class T> K3_FUNCTION T select(T ifFalse, T ifTrue, bool condition) { return condition ? ifTrue : ifFalse; }

template <class To, class From> K3_FUNCTION To as_type(From from) {
  static_assert(sizeof(To) == sizeof(From), "as_type needs types of one size");
  To to;
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

enum class mem_flags { mem_none = 0, mem_device = 1, mem_threadgroup = 2 };
K3_FUNCTION constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(int(a) | int(b)); }

}  // namespace metal

// Macros, because CUDA has types of these names that lack constructors and operators.
#define K3_VECTOR_TYPE(T, N) using metal_##T##N = metal::vec<T, N>;
K3_VECTOR_TYPE(float, 2)
K3_VECTOR_TYPE(float, 4)
K3_VECTOR_TYPE(half, 2)
K3_VECTOR_TYPE(half, 4)
K3_VECTOR_TYPE(uint, 2)
K3_VECTOR_TYPE(uint, 4)
K3_VECTOR_TYPE(int, 2)
K3_VECTOR_TYPE(int, 4)
K3_VECTOR_TYPE(ushort, 2)
K3_VECTOR_TYPE(ushort, 4)
K3_VECTOR_TYPE(uchar, 4)
using metal_char4 = metal::vec<signed char, 4>;
#undef K3_VECTOR_TYPE
#define float2 metal_float2
#define float4 metal_float4
#define half2 metal_half2
#define half4 metal_half4
#define uint2 metal_uint2
#define uint4 metal_uint4
#define int2 metal_int2
#define int4 metal_int4
#define ushort2 metal_ushort2
#define ushort4 metal_ushort4
#define uchar4 metal_uchar4
#define char4 metal_char4
