// Times ggml's matrix product for run.ts.
// Arguments: ggml's folder, threads, format, layout (plain or repacked), weight rows, columns, copies, rows of x.
// Standard input: the weights' values and scales in k3's layout, x, then one command a line:
//   time ROWS FIRST COUNT   multiplies ROWS rows of x by COUNT copies of the weights, from copy FIRST; prints seconds
//   sample ROWS STEP        prints every STEP-th value of the last product
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml.h"

namespace {

using Bytes = std::vector<uint8_t>;

[[noreturn]] void Fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

Bytes ReadInput(size_t count) {
  Bytes bytes(count);
  if (fread(bytes.data(), 1, count, stdin) != count) Fail("The input ended before the operands did.");
  return bytes;
}

// Reads k3's layout and returns the same matrix in ggml's blocks of 32.
Bytes ReadWeights(ggml_type type, size_t rows, size_t columns) {
  if (type == GGML_TYPE_BF16) return ReadInput(rows * columns * 2);
  const size_t blocks = rows * columns / 32;
  const bool mxfp4 = type == GGML_TYPE_MXFP4;
  const Bytes values = ReadInput(blocks * (mxfp4 ? 16 : 32));
  const Bytes scales = ReadInput(mxfp4 ? blocks : rows * 4);
  Bytes out(blocks * ggml_type_size(type));
  for (size_t b = 0; b < blocks; b++) {
    uint8_t* block = &out[b * ggml_type_size(type)];
    if (mxfp4) {
      // ggml pairs column i with column i + 16, where the checkpoint pairs neighbours.
      auto code = [&](int i) { return values[b * 16 + i / 2] >> (i % 2 * 4) & 15; };
      block[0] = scales[b];
      for (int i = 0; i < 16; i++) block[1 + i] = code(i) | code(i + 16) << 4;
    } else {
      float scale;
      memcpy(&scale, &scales[b * 32 / columns * 4], 4);
      const ggml_fp16_t half = ggml_fp32_to_fp16(scale);
      memcpy(block, &half, 2);
      memcpy(block + 2, &values[b * 32], 32);
    }
  }
  return out;
}

template <typename Function>
Function Lookup(ggml_backend_dev_t device, const char* name) {
  void* address = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name);
  if (!address) Fail(name);
  return reinterpret_cast<Function>(address);
}

ggml_backend_buffer_type_t RepackedBufferType(ggml_backend_dev_t device) {
  auto list = Lookup<ggml_backend_dev_get_extra_bufts_t>(device, "ggml_backend_dev_get_extra_bufts");
  for (auto* type = list(device); *type; type++) {
    if (strstr(ggml_backend_buft_name(*type), "REPACK")) return *type;
  }
  Fail("This build of ggml cannot repack weights.");
}

ggml_context* NewContext(size_t tensors) {
  return ggml_init({tensors * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, /*no_alloc=*/true});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 9) Fail("Expected 8 arguments. This program is started by run.ts.");
  const std::string format = argv[3];
  const ggml_type type = format == "mxfp4" ? GGML_TYPE_MXFP4 : format == "int8" ? GGML_TYPE_Q8_0 : GGML_TYPE_BF16;
  const bool repacked = strcmp(argv[4], "repacked") == 0;
  const size_t outputs = atol(argv[5]), columns = atol(argv[6]), copies = atol(argv[7]), max_rows = atol(argv[8]);

  ggml_log_set([](auto level, auto* text, void*) { level == GGML_LOG_LEVEL_ERROR && fputs(text, stderr); }, nullptr);
  ggml_backend_load_all_from_path(argv[1]);
  ggml_backend_dev_t device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  if (!device) Fail("ggml found no CPU backend.");
  ggml_backend_t backend = ggml_backend_dev_init(device, nullptr);
  // No standing thread pool: its idle threads would spin while k3 is timed. Starting them costs microseconds a graph.
  Lookup<ggml_backend_set_n_threads_t>(device, "ggml_backend_set_n_threads")(backend, atoi(argv[2]));

  ggml_context* model = NewContext(copies);
  std::vector<ggml_tensor*> weights(copies);
  for (auto& copy : weights) copy = ggml_new_tensor_2d(model, type, columns, outputs);
  const auto plain = ggml_backend_dev_buffer_type(device);
  if (!ggml_backend_alloc_ctx_tensors_from_buft(model, repacked ? RepackedBufferType(device) : plain)) {
    Fail("Out of memory. Lower --weights-mb.");
  }
  if (repacked && !weights[0]->extra) Fail("ggml has no repacked kernel for this processor: it needs AVX2.");
  {
    const Bytes matrix = ReadWeights(type, outputs, columns);
    ggml_backend_tensor_set(weights[0], matrix.data(), 0, matrix.size());
    for (size_t i = 1; i < copies; i++) memcpy(weights[i]->data, weights[0]->data, matrix.size());
  }

  ggml_backend_buffer_t activations = ggml_backend_buft_alloc_buffer(plain, max_rows * (columns + outputs) * 4);
  float* x_data = static_cast<float*>(ggml_backend_buffer_get_base(activations));
  float* y_data = x_data + max_rows * columns;
  memcpy(x_data, ReadInput(max_rows * columns * 4).data(), max_rows * columns * 4);

  char line[100];
  while (fgets(line, sizeof line, stdin)) {
    size_t rows, first, count, step;
    if (sscanf(line, "time %zu %zu %zu", &rows, &first, &count) == 3) {
      ggml_context* context = NewContext(count + 1);
      ggml_cgraph* graph = ggml_new_graph(context);
      ggml_tensor* x = ggml_new_tensor_2d(context, GGML_TYPE_F32, columns, rows);
      ggml_backend_tensor_alloc(activations, x, x_data);
      for (size_t i = first; i < first + count; i++) {
        ggml_tensor* y = ggml_mul_mat(context, weights[i % copies], x);
        ggml_backend_tensor_alloc(activations, y, y_data);
        ggml_build_forward_expand(graph, y);
      }
      const auto start = std::chrono::steady_clock::now();
      if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) Fail("ggml could not run the graph.");
      printf("%.9f", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      ggml_free(context);
    } else if (sscanf(line, "sample %zu %zu", &rows, &step) == 2) {
      for (size_t i = 0; i < rows * outputs; i += step) printf("%.9g ", y_data[i]);
    } else {
      Fail("Expected the command time or sample.");
    }
    printf("\n");
    fflush(stdout);
  }
}
