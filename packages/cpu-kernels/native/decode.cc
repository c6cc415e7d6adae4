// checkOp has already explained any mistake to the user. The checks here repeat only what memory safety rests on.
#include <stdexcept>
#include <string>

#include "commands.h"

namespace k3 {
namespace {

void expect(bool holds, const char* what) {
  if (!holds) throw std::range_error(std::string("Expected ") + what + " in an encoded operation.");
}

size_t times(size_t a, size_t b) {
  size_t product;
  expect(!__builtin_mul_overflow(a, b, &product) && product >> 60 == 0, "a size that fits an address");
  return product;
}

size_t share(size_t total, size_t parts) {
  expect(parts > 0 && total % parts == 0, "a size that divides evenly");
  return total / parts;
}

void expectShape(const Tensor& tensor, size_t rows, size_t columns) {
  expect(tensor.rows == rows && tensor.columns == columns, "operands of matching shapes");
}

template <class... Others>
void expectAlike(const Tensor& first, const Others&... others) {
  (expectShape(others, first.rows, first.columns), ...);
}

class Reader {
 public:
  Reader(const double* words, size_t count, const std::vector<Buffer>& buffers)
      : next_(words), end_(words + count), buffers_(buffers) {}

  bool done() const { return next_ == end_; }

  template <class... Fields>
  void operator()(Fields&... fields) {
    (read(fields), ...);
  }

  size_t whole() {
    const double value = word();
    expect(value >= 0 && value < 0x1p53 && value == double(size_t(value)), "a whole number");
    return size_t(value);
  }

 private:
  double word() {
    expect(!done(), "more words");
    return *next_++;
  }

  uint8_t* address(size_t bytes, size_t alignmentBytes) {
    const size_t index = whole(), offset = whole();
    expect(index < buffers_.size() && offset + bytes <= buffers_[index].bytes, "an operand inside its memory");
    uint8_t* data = buffers_[index].data + offset;
    expect(bytes == 0 || reinterpret_cast<uintptr_t>(data) % alignmentBytes == 0, "an aligned operand");
    return data;
  }

  void read(size_t& value) { value = whole(); }
  void read(bool& value) { value = word() != 0; }
  void read(float& value) { value = float(word()); }
  void read(Activation& activation) { (*this)(activation.gateCap, activation.upCap); }

  void read(std::vector<size_t>& list) {
    for (size_t left = whole(); left > 0; left--) list.push_back(whole());
  }

  void read(Tensor& tensor) {
    (*this)(tensor.rows, tensor.columns, tensor.stride);
    expect(tensor.columns > 0 && tensor.stride >= tensor.columns, "a stride that covers the columns");
    const size_t span = tensor.rows == 0 ? 0 : times(tensor.rows - 1, tensor.stride) + tensor.columns;
    tensor.data = reinterpret_cast<float*>(address(times(span, sizeof(float)), alignof(float)));
  }

  void read(Weights& weights) {
    const size_t format = whole();
    expect(format <= size_t(Format::kMxfp4), "a known format");
    weights.format = Format(format);
    (*this)(weights.rows, weights.columns);
    expect(weights.rows > 0 && share(weights.columns, kBlockColumns) > 0, "weights that are not empty");
    weights.values = address(times(weights.rows, weights.rowBytes()), 1);
    weights.scales = weights.rowScaleBytes() == 0 ? nullptr : address(times(weights.rows, weights.rowScaleBytes()), 1);
  }

  const double* next_;
  const double* end_;
  const std::vector<Buffer>& buffers_;
};

void parse(Reader& read, Copy& op) {
  read(op.x, op.out);
  expectAlike(op.x, op.out);
}

void parse(Reader& read, Zero& op) { read(op.out); }

void parse(Reader& read, Add& op) {
  read(op.x, op.y, op.out, op.scale);
  expectAlike(op.x, op.y, op.out);
}

void parse(Reader& read, SigmoidGate& op) {
  read(op.x, op.gate, op.out);
  expectAlike(op.x, op.gate, op.out);
}

void parse(Reader& read, Glu& op) {
  read(op.gate, op.up, op.out, op.activation);
  expectAlike(op.gate, op.up, op.out);
}

void parse(Reader& read, RmsNorm& op) {
  read(op.x, op.weight, op.out, op.eps);
  expectAlike(op.x, op.out);
  expectShape(op.weight, 1, op.weight.columns);
  share(op.x.columns, op.weight.columns);
}

void parse(Reader& read, Rotate& op) {
  read(op.x, op.turns, op.out);
  expectAlike(op.x, op.out);
  expectShape(op.turns, op.x.rows, op.turns.columns);
  share(op.turns.columns, 2);
  share(op.x.columns, op.turns.columns);
}

void parse(Reader& read, Mix& op) {
  read(op.x, op.norm, op.projection, op.out, op.eps);
  expectShape(op.x, op.out.rows, op.x.columns);
  expectShape(op.norm, 1, op.out.columns);
  expectAlike(op.norm, op.projection);
  share(op.x.columns, op.out.columns);
}

void parse(Reader& read, Quantize& op) {
  read(op.weights, op.out);
  expect(op.weights.format <= Format::kBf16 && op.out.format == Format::kInt8, "floats to turn into int8");
  expect(op.weights.rows == op.out.rows && op.weights.columns == op.out.columns, "weights of matching shapes");
}

void parse(Reader& read, Linear& op) {
  read(op.x, op.out, op.weights, op.exact);
  expectShape(op.x, op.out.rows, op.weights.columns);
  expectShape(op.out, op.x.rows, op.weights.rows);
}

void parse(Reader& read, Route& op) {
  bool biased;
  read(op.logits, op.ids, op.weights, op.softmax, op.renormalize, op.scale, biased);
  expectAlike(op.ids, op.weights);
  expect(op.ids.rows == op.logits.rows && op.ids.columns <= op.logits.columns, "enough experts to choose from");
  if (!biased) return;
  read(op.bias);
  expectShape(op.bias, 1, op.logits.columns);
}

void parse(Reader& read, Expert& op) {
  read(op.x, op.out, op.gate, op.up, op.down, op.activation, op.exact, op.slots);
  expect(op.gate.columns == op.x.columns && op.up.columns == op.x.columns && op.up.rows == op.gate.rows &&
             op.down.columns == op.gate.rows && op.down.rows == op.out.columns,
         "weights of matching shapes");
  if (!op.slots.empty()) share(op.out.rows, op.x.rows);
  for (size_t slot : op.slots) expect(slot < op.out.rows, "a slot inside the output");
}

void parse(Reader& read, Combine& op) {
  read(op.slots, op.weights, op.out);
  expectShape(op.weights, op.out.rows, op.weights.columns);
  expectShape(op.slots, times(op.out.rows, op.weights.columns), op.out.columns);
}

void parse(Reader& read, Convolve& op) {
  read(op.x, op.taps, op.history, op.out, op.commitRows);
  expectAlike(op.x, op.out);
  expectShape(op.taps, op.x.columns, op.history.rows + 1);
  expect(op.history.columns == op.x.columns && op.commitRows <= op.x.rows, "a history that fits the input");
}

void parse(Reader& read, DeltaRule& op) {
  read(op.q, op.k, op.v, op.forget, op.forgetBias, op.beta, op.aLog, op.state, op.out, op.lowerBound, op.commitRows);
  expectAlike(op.q, op.k, op.v, op.forget, op.out);
  expectShape(op.forgetBias, 1, op.q.columns);
  expectShape(op.aLog, 1, op.beta.columns);
  expectShape(op.beta, op.q.rows, op.aLog.columns);
  expectShape(op.state, op.q.columns, share(op.q.columns, op.beta.columns));
}

// Returns the weight rows of one head.
size_t parseProjection(Reader& read, HeadProjection& op) {
  read(op.x, op.out, op.weights, op.heads, op.keyRows);
  expect(op.weights.format != Format::kMxfp4, "head weights that are not mxfp4");
  return share(op.weights.rows, op.heads);
}

void parse(Reader& read, AbsorbKeys& op) {
  const size_t headRows = parseProjection(read, op), headColumns = share(op.x.columns, op.heads);
  expect(op.keyRows <= headRows && op.keyRows <= headColumns, "key rows inside a head");
  expectShape(op.out, op.x.rows, times(op.heads, op.weights.columns + headColumns - op.keyRows));
}

void parse(Reader& read, ExpandValues& op) {
  const size_t headRows = parseProjection(read, op);
  expect(op.keyRows < headRows, "key rows inside a head");
  expectShape(op.x, op.out.rows, times(op.heads, op.weights.columns));
  expectShape(op.out, op.x.rows, times(op.heads, headRows - op.keyRows));
}

void parse(Reader& read, Attend& op) {
  read(op.q, op.keys, op.values, op.out, op.heads, op.kvHeads, op.scale);
  expect(op.values.rows >= op.q.rows && op.kvHeads <= op.heads, "keys for every query");
  expectShape(op.keys, op.values.rows, times(op.kvHeads, share(op.q.columns, op.heads)));
  expectShape(op.out, op.q.rows, times(op.heads, share(op.values.columns, op.kvHeads)));
}

template <size_t Code = 0>
void parseCommand(Reader& read, size_t code, Command& command) {
  if constexpr (Code == std::variant_size_v<Command>) {
    expect(false, "a known code");
  } else if (code == Code) {
    parse(read, command.emplace<Code>());
  } else {
    parseCommand<Code + 1>(read, code, command);
  }
}

}  // namespace

std::vector<Command> decode(const double* words, size_t wordCount, const std::vector<Buffer>& buffers) {
  Reader read(words, wordCount, buffers);
  std::vector<Command> commands;
  while (!read.done()) parseCommand(read, read.whole(), commands.emplace_back());
  return commands;
}

}  // namespace k3
