// Finding where a NaN or an infinity came from.
//
//   const DetectAnomaly watching;
//   backward(model.loss(windows));  // throws "linear in blocks.2.mlp made an infinity in the
//   forward pass"
#pragma once

#include "../tensor/tensor.hpp"

namespace clearhead {

struct Anomaly : std::runtime_error {
  Anomaly(std::string_view op_name, std::string_view module_name, bool backward,
          std::string_view event);

  std::string op, module;  // the module is empty for an op outside every ModuleScope
  bool in_backward;
};

// While one lives, this thread reads every result and every gradient, which is slow, and throws an
// Anomaly at the first op that goes wrong. An infinity that an op was given, as a mask's −∞ is, may
// pass through it.
class DetectAnomaly {
 public:
  explicit DetectAnomaly(bool enabled = true);
  DetectAnomaly(const DetectAnomaly&) = delete;
  DetectAnomaly& operator=(const DetectAnomaly&) = delete;
  ~DetectAnomaly();

 private:
  bool previous_;
};

// Names the part of a model that the ops in its lifetime belong to. Nested names are joined by
// dots.
class ModuleScope {
 public:
  explicit ModuleScope(std::string_view name);
  ModuleScope(const ModuleScope&) = delete;
  ModuleScope& operator=(const ModuleScope&) = delete;
  ~ModuleScope();

 private:
  size_t outer_length_;
};

// The engine's side. Unless anomalies are being detected, the name is empty and the checks are
// idle.
bool detecting_anomalies();
std::string watched_module();
void check_results(std::string_view op, const Tensors& results, const Tensors& inputs);
void check_gradient(const Node& node, const Tensor& gradient);

}  // namespace clearhead
