// Gradcheck of a whole model that is small enough to nudge every weight.
#pragma once

#include "autograd/gradcheck.hpp"
#include "lab/tasks/task.hpp"

namespace clearhead {

struct ModelCase {
  std::string name;
  GPTConfig config;
  FlagValues flags = {};
};

// Every QK-Norm form in both orders, with and without grouped queries; latent attention; the
// soft-cap; dropout; and each of the plugins, switched on by its flags' example values.
std::vector<ModelCase> model_table(const Plugins& plugins);

// In f64, with random weights and gains: at their starting values of 1 or near 0, a wrong or
// missing factor could go unseen.
std::unique_ptr<GPT> randomised_model(const ModelCase& model, const Plugins& plugins,
                                      uint64_t seed = 0);

GradcheckResult check_model(const ModelCase& model, const Plugins& plugins, Device device,
                            GradcheckOptions options = {});

// The same for a task's loss on its first batch. This changes the task's weights.
GradcheckResult check_task(Task& task, Device device);

}  // namespace clearhead
