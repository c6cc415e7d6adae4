// llama.cpp's side. Usage: llama LIBRARIES MODEL THREADS LOGITS_FILE PROMPT_TOKENS TOKEN...
// Takes the prompt in one batch and the other tokens one by one, and prints the marks that sides.ts describes.
// LLAMA_IN_MEMORY lets it repack weights, and first runs the whole prompt untimed.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "ggml-backend.h"
#include "llama.h"

namespace {

void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "Expected llama.cpp to %s, but it failed.\n", what);
  std::exit(1);
}

void mark() {
  std::ifstream io("/proc/self/io");
  std::string name;
  long long bytes = 0;
  while (io >> name >> bytes && name != "read_bytes:") {}
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  std::printf("{\"seconds\":%.6f,\"diskBytes\":%lld}\n", now.count(), bytes);
}

void logErrors(ggml_log_level level, const char* text, void*) {
  if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc > 6, "be given a model and tokens");
  const int promptTokens = std::atoi(argv[5]);
  std::vector<llama_token> tokens;
  for (int i = 6; i < argc; i++) tokens.push_back(std::atoi(argv[i]));

  const bool isInMemory = std::getenv("LLAMA_IN_MEMORY") != nullptr;
  llama_log_set(logErrors, nullptr);
  ggml_backend_load_all_from_path(argv[1]);
  llama_backend_init();
  llama_model_params loading = llama_model_default_params();
  loading.load_mode = LLAMA_LOAD_MODE_MMAP;
  // Repacking copies every expert into anonymous memory, which the cap cannot hold.
  loading.use_extra_bufts = isInMemory;
  llama_model* model = llama_model_load_from_file(argv[2], loading);
  expect(model != nullptr, "load the model");

  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = tokens.size();
  settings.n_batch = settings.n_ubatch = promptTokens;
  settings.n_threads = settings.n_threads_batch = std::atoi(argv[3]);
  llama_context* context = llama_init_from_model(model, settings);
  expect(context != nullptr, "make a context");

  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  std::vector<float> logits;
  const auto pass = [&](size_t first, int count) {
    expect(llama_decode(context, llama_batch_get_one(&tokens[first], count)) == 0, "run a batch");
    const float* row = llama_get_logits_ith(context, -1);
    logits.insert(logits.end(), row, row + vocabulary);
  };
  // A mapped trunk is not loaded until it is used, and loading is not to be timed.
  pass(0, isInMemory ? promptTokens : 1);
  llama_memory_clear(llama_get_memory(context), true);
  logits.clear();

  mark();
  pass(0, promptTokens);
  mark();
  for (size_t i = promptTokens; i < tokens.size(); i++) {
    pass(i, 1);
    mark();
  }

  std::ofstream out(argv[4], std::ios::binary);
  out.write(reinterpret_cast<const char*>(logits.data()), logits.size() * sizeof(float));
  expect(out.flush().good(), "write the logits");
  llama_free(context);
  llama_model_free(model);
}
