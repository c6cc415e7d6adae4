// Checks of what arrives from JavaScript. Node-API's own conversions turn NaN into 0, and take any kind of typed array.
#pragma once

#include <napi.h>

#include <cmath>
#include <string>
#include <vector>

namespace k3 {

inline void expectType(bool holds, Napi::Value value, const char* what) {
  if (!holds) throw Napi::TypeError::New(value.Env(), std::string("Expected ") + what + ".");
}

inline size_t wholeNumber(Napi::Value value, const char* name, size_t least = 0, size_t most = (size_t{1} << 53) - 1) {
  const double number = value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : NAN;
  if (number >= double(least) && number <= double(most) && number == std::floor(number)) return size_t(number);
  throw Napi::RangeError::New(value.Env(), std::string("Expected ") + name + " to be a whole number from " +
                                               std::to_string(least) + " to " + std::to_string(most) + ".");
}

inline bool isArrayOf(napi_typedarray_type type, Napi::Value value) {
  return value.IsTypedArray() && value.As<Napi::TypedArray>().TypedArrayType() == type;
}

// A buffer that shrinks would unmap its pages under a thread.
inline void expectFixedView(Napi::Value view) {
  napi_value buffer;
  if (view.IsDataView()) {
    napi_get_dataview_info(view.Env(), view, nullptr, nullptr, &buffer, nullptr);
  } else {
    expectType(isArrayOf(napi_float32_array, view), view, "memory from allocate(), a DataView or a Float32Array");
    napi_get_typedarray_info(view.Env(), view, nullptr, nullptr, nullptr, &buffer, nullptr);
  }
  expectType(!Napi::Object(view.Env(), buffer).Get("resizable").ToBoolean(), view, "a buffer that is not resizable");
}

// This may run getters, which could detach a buffer or close the engine. So it comes before any pointer is taken.
inline std::vector<Napi::Value> operandsOf(Napi::Value list) {
  expectType(list.IsArray(), list, "an array of operands");
  const auto array = list.As<Napi::Array>();
  std::vector<Napi::Value> operands;
  for (uint32_t i = 0, count = array.Length(); i < count; i++) {
    const Napi::Value operand = operands.emplace_back(array.Get(i));
    if (!operand.IsExternal()) expectFixedView(operand);
  }
  return operands;
}

}  // namespace k3
