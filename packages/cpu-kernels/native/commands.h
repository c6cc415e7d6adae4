// Generated from ops.ts and formats.ts in @k3-engine/kernels, by: vitest run cpu-kernels/src/commands --update
// clang-format off
#pragma once

#include <variant>
#include <vector>

#include "operands.h"

namespace k3 {

enum class Format { kF32, kBf16, kInt8, kMxfp4, kF16, kFp8x128, kFp8x32, kMxfp8, kPackedBf16 };
constexpr Layout kLayouts[] = {{32, 1, 1, 0}, {16, 1, 1, 0}, {8, 1, 4503599627370496, 4}, {4, 1, 32, 1}, {16, 1, 1, 0},
                               {8, 128, 128, 4}, {8, 32, 32, 1}, {8, 1, 32, 1}, {12, 1, 128, 4}};
constexpr size_t valueBytes(Format format, size_t columns) {
  const size_t bits = kLayouts[size_t(format)].bits;
  // A compiler may not cancel the eights itself, since the product could wrap.
  return bits % 8 ? columns * bits / 8 : columns * (bits / 8);
}

// An optional tensor that is absent has no rows.
struct Write { Tensor out, values; };
struct Read { Tensor x, into; };
struct Copy { Tensor x, out; };
struct Zero { Tensor out; };
struct Add { Tensor x, y; float scale; Tensor out; };
struct AddBias { Tensor x, bias, ids, out; };
enum class Curve { kErf, kTanh };
struct Gelu { Tensor x; Curve curve; Tensor out; };
struct SigmoidGate { Tensor x, gate, out; };
struct Activation { float gateCap, upCap, limit; };
struct Glu { Tensor gate, up; Activation activation; Tensor out; };
struct RmsNorm { Tensor weight, x; float eps; Tensor out; };
struct LayerNorm { Tensor weight, bias, x; float eps; Tensor out; };
struct Rotate { Tensor table; bool adjacent; size_t before, after; Tensor x, out; };
struct WeighStreams { size_t streams; Tensor x, logits, scale, base; float normEps, eps; size_t iterations; Tensor out; };
struct MixStreams { size_t streams; Tensor y, weights, x; };
struct GateStreams { Tensor qWeight, kWeight, value, keys; float eps; Tensor x; };
struct Mix { Tensor out, x, norm, projection; float eps; };
struct Quantize { Weights weights, out; };
struct Pack { Weights weights, out; };
struct Linear { Weights weights; Tensor x; bool exact; Tensor out; };
enum class Scoring { kSigmoid, kSoftmax, kSqrtsoftplus };
struct Route { Tensor ids, weights, logits, bias; Scoring scoring; bool renormalize; float scale; };
struct Expert { Weights gate, up, down; Tensor x, out; std::vector<size_t> slots; Activation activation; bool exact; };
struct BiasedExpert { Weights down, gateUp; Tensor bias, x, out; std::vector<size_t> slots; float limit, alpha; bool exact; };
struct Combine { Tensor out, weights, slots; };
struct Convolve { Tensor x, taps, history; size_t commitRows; Tensor out; };
struct DeltaRule { Tensor beta, q, k, v, forget, forgetBias, aLog; float lowerBound; Tensor state; size_t commitRows; Tensor out; };
struct AbsorbKeys { size_t heads, keyRows; Weights weights; Tensor x, out; };
struct ExpandValues { size_t heads, keyRows; Weights weights; Tensor x, out; };
struct Attend { size_t heads, kvHeads; Tensor q, keys, values; size_t window; Tensor sinks; float scale; Tensor out; };
struct AttendChosen { size_t heads; Tensor out, q, entries, chosen, recent; size_t window; Tensor sinks; float scale; };
enum class Unit { kKeys, kTokens, kBlocks };
struct Choose { Tensor weights, q, keys; size_t start, tokensPerKey, blockKeys; Tensor within; Unit unit; Tensor out; };
struct PoolRows { size_t members; Tensor x, gates, bias, out; };

using Command = std::variant<Write, Read, Copy, Zero, Add, AddBias, Gelu, SigmoidGate, Glu, RmsNorm, LayerNorm, Rotate,
                             WeighStreams, MixStreams, GateStreams, Mix, Quantize, Pack, Linear, Route, Expert,
                             BiasedExpert, Combine, Convolve, DeltaRule, AbsorbKeys, ExpandValues, Attend, AttendChosen,
                             Choose, PoolRows>;

// Braces evaluate their members in order.
template <class Reader>
Command readCommand(Reader& read) {
  switch (read.choice(std::variant_size_v<Command>)) {
    case 0: {
      const double rows = read.size(), columns = read.size();
      return Write{read.tensor(rows, columns), read.array(rows, columns)};
    }
    case 1: {
      const double rows = read.size(), columns = read.size();
      return Read{read.tensor(rows, columns), read.array(rows, columns)};
    }
    case 2: {
      const double rows = read.size(), columns = read.size();
      return Copy{read.tensor(rows, columns), read.tensor(rows, columns)};
    }
    case 3: {
      const double rows = read.size(), columns = read.size();
      return Zero{read.tensor(rows, columns)};
    }
    case 4: {
      const double rows = read.size(), columns = read.size();
      return Add{read.tensor(rows, columns), read.tensor(rows, columns), read.number(), read.tensor(rows, columns)};
    }
    case 5: {
      const double rows = read.size(), columns = read.size(), count = read.size();
      return AddBias{read.tensor(rows, columns), read.tensor(count, columns), read.optional(rows, 1),
                     read.tensor(rows, columns)};
    }
    case 6: {
      const double rows = read.size(), columns = read.size();
      return Gelu{read.tensor(rows, columns), Curve(read.choice(2)), read.tensor(rows, columns)};
    }
    case 7: {
      const double rows = read.size(), columns = read.size();
      return SigmoidGate{read.tensor(rows, columns), read.tensor(rows, columns), read.tensor(rows, columns)};
    }
    case 8: {
      const double rows = read.size(), columns = read.size();
      return Glu{read.tensor(rows, columns), read.tensor(rows, columns),
                 Activation{read.number(), read.number(), read.number()}, read.tensor(rows, columns)};
    }
    case 9: {
      const double width = read.size(), rows = read.size(), runs = read.size();
      return RmsNorm{read.tensor(1, width), read.tensor(rows, runs * width), read.number(),
                     read.tensor(rows, runs * width)};
    }
    case 10: {
      const double width = read.size(), rows = read.size(), runs = read.size();
      return LayerNorm{read.tensor(1, width), read.optional(1, width), read.tensor(rows, runs * width), read.number(),
                       read.tensor(rows, runs * width)};
    }
    case 11: {
      const double rows = read.size(), pairs = read.size(), before = read.size(), after = read.size(),
                   heads = read.size();
      return Rotate{read.tensor(rows, 2 * pairs), read.flag(), read.within(before, 0), read.within(after, 0),
                    read.tensor(rows, heads * (before + pairs + pairs + after)),
                    read.tensor(rows, heads * (before + pairs + pairs + after))};
    }
    case 12: {
      const double streams = read.size(), rows = read.size(), width = read.size(), iterations = read.size();
      return WeighStreams{read.within(streams, 1, 16), read.tensor(rows, streams * width),
                          read.tensor(rows, streams * (streams + 2)), read.tensor(1, 3),
                          read.tensor(1, streams * (streams + 2)), read.number(), read.number(),
                          read.within(iterations, 1, 1024), read.tensor(rows, streams * (streams + 2))};
    }
    case 13: {
      const double streams = read.size(), rows = read.size(), width = read.size();
      return MixStreams{read.within(streams, 1, 16), read.tensor(rows, width),
                        read.tensor(rows, streams * (streams + 2)), read.tensor(rows, streams * width)};
    }
    case 14: {
      const double streams = read.size(), width = read.size(), rows = read.size();
      return GateStreams{read.tensor(streams, width), read.tensor(streams, width), read.tensor(rows, width),
                         read.tensor(rows, streams * width), read.number(), read.tensor(rows, streams * width)};
    }
    case 15: {
      const double rows = read.size(), width = read.size(), vectors = read.size();
      return Mix{read.tensor(rows, width), read.tensor(rows, vectors * width), read.tensor(1, width),
                 read.tensor(1, width), read.number()};
    }
    case 16: {
      const double rows = read.size(), columns = read.size();
      return Quantize{read.weights(rows, columns, {Format::kF32, Format::kBf16, Format::kF16}),
                      read.weights(rows, columns, {Format::kInt8})};
    }
    case 17: {
      const double rows = read.size(), columns = read.size();
      return Pack{read.weights(rows, columns, {Format::kBf16}), read.weights(rows, columns, {Format::kPackedBf16})};
    }
    case 18: {
      const double outputs = read.size(), columns = read.size(), rows = read.size();
      return Linear{read.weights(outputs, columns), read.tensor(rows, columns), read.flag(),
                    read.tensor(rows, outputs)};
    }
    case 19: {
      const double rows = read.size(), chosen = read.size(), others = read.size();
      return Route{read.tensor(rows, chosen), read.tensor(rows, chosen), read.tensor(rows, chosen + others),
                   read.optional(1, chosen + others), Scoring(read.choice(3)), read.flag(), read.number()};
    }
    case 20: {
      const double inner = read.size(), columns = read.size(), outputs = read.size(), rows = read.size(),
                   k = read.size();
      return Expert{read.weights(inner, columns, {Format::kF32, Format::kBf16, Format::kInt8, Format::kMxfp4, Format::kF16, Format::kFp8x128, Format::kFp8x32, Format::kMxfp8}),
                    read.weights(inner, columns, {Format::kF32, Format::kBf16, Format::kInt8, Format::kMxfp4, Format::kF16, Format::kFp8x128, Format::kFp8x32, Format::kMxfp8}),
                    read.weights(outputs, inner, {Format::kF32, Format::kBf16, Format::kInt8, Format::kMxfp4, Format::kF16, Format::kFp8x128, Format::kFp8x32, Format::kMxfp8}),
                    read.tensor(rows, columns), read.tensor(rows * k, outputs), read.indices(rows * k),
                    Activation{read.number(), read.number(), read.number()}, read.flag()};
    }
    case 21: {
      const double outputs = read.size(), inner = read.size(), columns = read.size(), rows = read.size(),
                   k = read.size();
      return BiasedExpert{read.weights(outputs, inner, {Format::kMxfp4}),
                          read.weights(2 * inner, columns, {Format::kMxfp4}), read.tensor(1, 2 * inner),
                          read.tensor(rows, columns), read.tensor(rows * k, outputs), read.indices(rows * k),
                          read.number(), read.number(), read.flag()};
    }
    case 22: {
      const double rows = read.size(), columns = read.size(), k = read.size();
      return Combine{read.tensor(rows, columns), read.tensor(rows, k), read.tensor(rows * k, columns)};
    }
    case 23: {
      const double rows = read.size(), columns = read.size(), past = read.size(), commitRows = read.size();
      return Convolve{read.tensor(rows, columns), read.tensor(columns, past + 1), read.tensor(past, columns),
                      read.within(commitRows, 0, rows), read.tensor(rows, columns)};
    }
    case 24: {
      const double rows = read.size(), heads = read.size(), d = read.size(), commitRows = read.size();
      return DeltaRule{read.tensor(rows, heads), read.tensor(rows, heads * d), read.tensor(rows, heads * d),
                       read.tensor(rows, heads * d), read.tensor(rows, heads * d), read.tensor(1, heads * d),
                       read.tensor(1, heads), read.number(), read.tensor(heads * d, d),
                       read.within(commitRows, 0, rows), read.tensor(rows, heads * d)};
    }
    case 25: {
      const double heads = read.size(), keyRows = read.size(), valueRows = read.size(), latent = read.size(),
                   rows = read.size(), rope = read.size();
      return AbsorbKeys{read.within(heads, 1), read.within(keyRows, 1),
                        read.weights(heads * (keyRows + valueRows), latent, {Format::kF32, Format::kBf16, Format::kInt8, Format::kF16, Format::kFp8x128, Format::kFp8x32, Format::kMxfp8, Format::kPackedBf16}),
                        read.tensor(rows, heads * (keyRows + rope)), read.tensor(rows, heads * (latent + rope))};
    }
    case 26: {
      const double heads = read.size(), keyRows = read.size(), valueRows = read.size(), latent = read.size(),
                   rows = read.size();
      return ExpandValues{read.within(heads, 1), read.within(keyRows, 0),
                          read.weights(heads * (keyRows + valueRows), latent, {Format::kF32, Format::kBf16, Format::kInt8, Format::kF16, Format::kFp8x128, Format::kFp8x32, Format::kMxfp8, Format::kPackedBf16}),
                          read.tensor(rows, heads * latent), read.tensor(rows, heads * valueRows)};
    }
    case 27: {
      const double heads = read.size(), kvHeads = read.size(), rows = read.size(), keyWidth = read.size(),
                   past = read.size(), valueWidth = read.size(), window = read.size();
      return Attend{read.within(heads, 1), read.within(kvHeads, 1, heads), read.tensor(rows, heads * keyWidth),
                    read.tensor(past + rows, kvHeads * keyWidth), read.tensor(past + rows, kvHeads * valueWidth),
                    read.within(window, 0), read.optional(1, heads), read.number(),
                    read.tensor(rows, heads * valueWidth)};
    }
    case 28: {
      const double heads = read.size(), rows = read.size(), valueWidth = read.size(), rest = read.size(),
                   count = read.size(), k = read.size(), past = read.size(), window = read.size();
      return AttendChosen{read.within(heads, 1), read.tensor(rows, heads * valueWidth),
                          read.tensor(rows, heads * (valueWidth + rest)), read.tensor(count, valueWidth + rest),
                          read.tensor(rows, k), read.optional(past + rows, valueWidth + rest), read.within(window, 0),
                          read.optional(1, heads), read.number()};
    }
    case 29: {
      const double rows = read.size(), heads = read.size(), width = read.size(), count = read.size(),
                   start = read.size(), tokensPerKey = read.size(), blockKeys = read.size(), blocks = read.size(),
                   k = read.size();
      return Choose{read.tensor(rows, heads), read.tensor(rows, heads * width), read.tensor(count, width),
                    read.within(start, 0, 16777216), read.within(tokensPerKey, 1, 4096),
                    read.within(blockKeys, 1, 4096), read.optional(rows, blocks), Unit(read.choice(3)),
                    read.tensor(rows, k)};
    }
    default: {
      const double members = read.size(), groups = read.size(), columns = read.size();
      return PoolRows{read.within(members, 1), read.tensor(groups * members, columns),
                      read.tensor(groups * members, columns), read.optional(members, columns),
                      read.tensor(groups, columns)};
    }
  }
}

}  // namespace k3
