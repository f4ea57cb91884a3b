// The image models in the trainer, whose first step runs, second is recorded, and third is
// replayed.
#include "lab/tasks/registry.hpp"
#include "lab/training/trainer.hpp"
#include "lab/vision/tasks.hpp"
#include "tests/cuda/compare.hpp"

namespace clearhead::test {
namespace {

std::vector<double> metrics_of_smallest(const std::string& task, Device device) {
  RunSetup run;
  run.task = task;
  run.batch = 2;
  run.lr = 0.1;
  run.machine.device = device;
  Trainer trainer(run);
  std::vector<double> history;
  for (int64_t step = 0; step < 3; ++step) {
    const Measurements measured = trainer.step(step, trainer.task().batch(0, step));
    for (const char* name : {"loss", "grad_norm", "max_logit", "entropy"}) {
      for (const double value : measured.at(name).to_vector()) history.push_back(value);
    }
  }
  return history;
}

}  // namespace

TEST_SUITE("vision") {
  TEST_CASE("the ViT and Swin train as they do on the CPU") {
    TaskKinds kinds = vision_tasks();
    for (TaskKind& kind : kinds)
      kind.make = [make = kind.make_smallest](const TaskSettings&) { return make(); };
    register_tasks(kinds);
    for (const TaskKind& kind : kinds) {
      INFO(kind.name);
      CHECK(relative_error(metrics_of_smallest(kind.name, Device::cuda),
                           metrics_of_smallest(kind.name, Device::cpu)) < 1e-4);
    }
    register_tasks({});
  }
}

}  // namespace clearhead::test
