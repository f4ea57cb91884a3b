// The functions that page/worker.js calls. Text arrives as bytes, and each result is a list of
// doubles that starts with its length and lasts until the next call.
#include <emscripten/emscripten.h>
#include <hwy/targets.h>

#include <algorithm>

#include "playground/experiment.hpp"
#include "tensor/threads.hpp"

namespace clearhead::playground {
namespace {

std::optional<Experiment> experiment;

const double* reply(const std::vector<double>& numbers) {
  static std::vector<double> latest;
  latest.assign(1, static_cast<double>(numbers.size()));
  latest.insert(latest.end(), numbers.begin(), numbers.end());
  return latest.data();
}

QKNormForm form_named(std::string_view name) {
  const auto found = std::find(qk_norm_names.begin(), qk_norm_names.end(), name);
  require(found != qk_norm_names.end(), "there is no form of QK-Norm named {}", name);
  return static_cast<QKNormForm>(found - qk_norm_names.begin());
}

}  // namespace

extern "C" {

EMSCRIPTEN_KEEPALIVE const double* start(const char* form, double learning_rate, int seed) {
  set_thread_count(1);  // or the core would look in a file for the number of CPUs
  experiment.emplace(form_named(form), learning_rate, seed);
  return reply({});
}

EMSCRIPTEN_KEEPALIVE const double* train_one_step() {
  const auto [loss, max_logit, entropy] = experiment->train_one_step();
  return reply({loss, max_logit, entropy});
}

EMSCRIPTEN_KEEPALIVE const double* switch_on(const char* form, int step) {
  experiment->switch_on(form_named(form), step);
  return reply({});
}

EMSCRIPTEN_KEEPALIVE const double* accuracy(int step) {
  return reply({experiment->accuracy(step)});
}

EMSCRIPTEN_KEEPALIVE const double* answer(int step, const uint8_t* text, int size, int length) {
  const std::vector<int64_t> bytes = experiment->answer(step, {text, text + size}, length);
  return reply({bytes.begin(), bytes.end()});
}

EMSCRIPTEN_KEEPALIVE const double* trace(int step, const uint8_t* text, int size) {
  const auto [logits, weights, weight_gradients, logit_gradients] =
      experiment->trace(step, {text, text + size});
  std::vector<double> numbers;
  for (const Tensor& part : {logits, weights, weight_gradients, logit_gradients}) {
    const std::vector<double> values = part.to_vector();
    numbers.insert(numbers.end(), values.begin(), values.end());
  }
  return reply(numbers);
}

}  // extern "C"

}  // namespace clearhead::playground

// WebAssembly has one set of SIMD instructions, so this is all that is needed of Highway's library.
void hwy::DisableTargets(int64_t /*disabled_targets*/) {}
