// Checks of what arrives from JavaScript. Node-API's own conversions turn NaN into 0, and take any kind of typed array.
#pragma once

#include <napi.h>

#include "decoder.h"

namespace k3::gpu {

inline void expectType(bool holds, Napi::Value value, const char* what) {
  if (!holds) throw Napi::TypeError::New(value.Env(), std::string("Expected ") + what + ".");
}

inline uint64_t wholeNumberOf(Napi::Value value, const char* what, uint64_t most = kMaxSafeInteger) {
  return wholeNumber(value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : NAN, what, most);
}

// A view whose buffer was detached has no bytes.
inline HostBytes bytesOf(Napi::Value view, napi_value* buffer = nullptr) {
  HostBytes bytes{nullptr, 0};
  if (view.IsDataView()) {
    napi_get_dataview_info(view.Env(), view, &bytes.byteLength, &bytes.data, buffer, nullptr);
  } else {
    expectType(view.IsTypedArray(), view, "a typed array or a DataView");
    napi_get_typedarray_info(view.Env(), view, nullptr, nullptr, &bytes.data, buffer, nullptr);
    bytes.byteLength = view.As<Napi::TypedArray>().ByteLength();
  }
  return bytes.data ? bytes : HostBytes{nullptr, 0};
}

// The view's buffer, unless it could shrink and so unmap its pages under a GPU. This and viewsOf() may run getters,
// which could detach a buffer or close the engine. So they come before any pointer is taken.
inline Napi::Object fixedBufferOf(Napi::Value view) {
  napi_value found;
  bytesOf(view, &found);
  const Napi::Object buffer(view.Env(), found);
  expectType(!buffer.Get("resizable").ToBoolean(), view, "a buffer that is not resizable");
  return buffer;
}

inline std::vector<Napi::Value> viewsOf(Napi::Value list) {
  expectType(list.IsArray(), list, "an array of views");
  const auto array = list.As<Napi::Array>();
  std::vector<Napi::Value> views;
  for (uint32_t i = 0, count = array.Length(); i < count; i++) fixedBufferOf(views.emplace_back(array.Get(i)));
  return views;
}

inline Napi::Float64Array wordsOf(Napi::Value value) {
  const bool isWords = value.IsTypedArray() && value.As<Napi::TypedArray>().TypedArrayType() == napi_float64_array;
  expectType(isWords, value, "a Float64Array of commands");
  return value.As<Napi::Float64Array>();
}

inline Kernel kernelOf(Napi::Value value) {
  expectType(value.IsObject(), value, "a kernel");
  const auto kernel = value.As<Napi::Object>();
  const Napi::Value name = kernel.Get("name");
  expectType(name.IsString(), name, "a kernel's name");
  const auto count = [&](const char* key, uint64_t most) { return uint32_t(wholeNumberOf(kernel.Get(key), key, most)); };
  return {name.As<Napi::String>(), count("threads", 1024), count("argWords", 1024), count("buffers", 30)};
}

inline Program programOf(Napi::Value value) {
  expectType(value.IsObject(), value, "a program");
  const HostBytes code = bytesOf(value.As<Napi::Object>().Get("code"));
  Program program{code.data ? std::string(static_cast<const char*>(code.data), code.byteLength) : "", {}};
  const Napi::Value list = value.As<Napi::Object>().Get("kernels");
  expectType(list.IsArray(), list, "an array of kernels");
  const auto kernels = list.As<Napi::Array>();
  for (uint32_t i = 0, count = kernels.Length(); i < count; i++) program.kernels.push_back(kernelOf(kernels.Get(i)));
  return program;
}

}  // namespace k3::gpu
