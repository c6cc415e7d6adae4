// Checks of what arrives from JavaScript. Node-API's own conversions turn NaN into 0, and take any kind of typed array.
#pragma once
#include <napi.h>

#include <cmath>
#include <string>

namespace io::arguments {

constexpr uint64_t kMaxSafeInteger = (uint64_t{1} << 53) - 1;

inline void expect(bool holds, const Napi::Value& value, const char* what) {
  if (!holds) throw Napi::TypeError::New(value.Env(), std::string("Expected ") + what + ".");
}

inline uint64_t whole(const Napi::Value& value, const char* name, uint64_t least = 0, uint64_t most = kMaxSafeInteger) {
  const double number = value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : NAN;
  if (number >= least && number <= most && number == std::floor(number)) return number;
  throw Napi::RangeError::New(value.Env(), std::string("Expected ") + name + " to be a whole number from " +
                                               std::to_string(least) + " to " + std::to_string(most) + ".");
}

inline std::string path(const Napi::Value& value) {
  expect(value.IsString(), value, "a path");
  std::string text = value.As<Napi::String>();
  expect(text.find('\0') == std::string::npos, value, "a path without NUL");
  return text;
}

inline Napi::Uint8Array bytes(const Napi::Value& value) {
  const bool isBytes = value.IsTypedArray() && value.As<Napi::TypedArray>().TypedArrayType() == napi_uint8_array;
  expect(isBytes, value, "a Uint8Array");
  return value.As<Napi::Uint8Array>();
}

// For bytes that a thread writes later. A buffer that shrinks would unmap its pages under that thread.
inline Napi::Uint8Array lastingBytes(const Napi::Value& value) {
  napi_value buffer;
  napi_get_typedarray_info(value.Env(), bytes(value), nullptr, nullptr, nullptr, &buffer, nullptr);
  expect(!Napi::Object(value.Env(), buffer).Get("resizable").ToBoolean(), value, "a buffer that is not resizable");
  // That may have run a getter, so the view is measured afterwards.
  return bytes(value);
}

}  // namespace io::arguments
