// The whole library on the emulated card: the op table, training, checkpoints and sampling.
#include <unistd.h>

#include <numeric>

#include "lab/checks/model_checks.hpp"
#include "lab/checks/op_checks.hpp"
#include "lab/inference/generate.hpp"
#include "lab/models/model_folder.hpp"
#include "lab/training/checkpoint.hpp"
#include "nn/ops.hpp"
#include "tests/cuda/compare.hpp"
#include "tests/cuda/emulator/emulator.hpp"

namespace clearhead::test {
namespace {

RunSetup small_run(Device device) {
  RunSetup run;
  run.model = {.layers = 1, .width = 16, .heads = 2, .kv_heads = 1, .mlp = 24, .context = 9};
  run.batch = 2;
  run.steps = 4;
  run.lr = 1e-2;
  run.machine.device = device;
  return run;
}

Measurements take_step(Trainer& trainer, int64_t step) {
  const RunSetup& run = trainer.settings();
  return trainer.step(step, {randint(256, {run.batch, run.model.context + 1}, RandomKey(step))});
}

// Each metric's values over every step. The first runs, the second is recorded, the rest replayed.
std::map<std::string, std::vector<double>> history_of(const RunSetup& run) {
  Trainer trainer(run);
  std::map<std::string, std::vector<double>> history;
  for (int64_t step = 0; step < run.steps; ++step) {
    for (const auto& [name, metric] : take_step(trainer, step)) {
      for (const double value : metric.to_vector()) history[name].push_back(value);
    }
  }
  return history;
}

void check_trains_like_cpu(RunSetup run, double tolerance) {
  const auto actual = history_of(run);
  run.machine.device = Device::cpu;
  const auto expected = history_of(run);
  REQUIRE(expected.contains("loss"));
  for (const auto& metric : expected) {
    INFO(metric.first);
    CHECK(relative_error(actual.at(metric.first), metric.second) < tolerance);
  }
}

void check_op_on_cuda(const OpCase& op, int64_t nudged_elements) {
  for (const CheckResult& result : check_op(op, Device::cuda, nudged_elements)) {
    INFO(op.name, ", ", result.check);
    CHECK(result.failure == "");
  }
}

}  // namespace

TEST_SUITE("op_table") {
  TEST_CASE("every op passes every check") {
    for (const OpCase& op : op_table()) check_op_on_cuda(op, 3);
  }

  TEST_CASE("attention passes them in the flash form too") {
    const auto form = with_form(gpu::AttentionForm::flash);
    std::vector<OpCase> ops = op_table();
    std::erase_if(ops, [](const OpCase& op) { return !op.name.starts_with("attention"); });
    REQUIRE(!ops.empty());
    for (const OpCase& op : ops) check_op_on_cuda(op, 1);  // f64 has no flash form to nudge
  }

  TEST_CASE("a whole model's gradient agrees with finite differences") {
    const Plugins plugins = with_built_in_plugins();
    const ModelCase model = model_table(plugins).back();
    const GradcheckResult result = check_model(model, plugins, Device::cuda, {.most_elements = 2});
    CHECK_MESSAGE(static_cast<bool>(result), result.message);
  }
}

TEST_SUITE("training") {
  TEST_CASE("f32 follows the CPU, with dropout and accumulation, under each optimizer") {
    RunSetup run = small_run(Device::cuda);
    run.model.dropout = 0.1;
    run.accumulate = 2;
    for (const auto kind : {OptimizerKind::adamw, OptimizerKind::muon, OptimizerKind::sgd}) {
      run.optimizer = kind;
      check_trains_like_cpu(run, 1e-4);
    }
  }

  TEST_CASE("every plugin of attention can be recorded, and follows the CPU") {
    RunSetup run = small_run(Device::cuda);
    run.steps = 3;
    for (const Plugin& plugin : Plugins(run.plugins)) {
      INFO(plugin.name());
      run.model.qk_norm = plugin.name() == "qk-scale" ? QKNormForm::rms_fixed : QKNormForm::none;
      run.model.kv_heads = run.model.heads;
      run.plugin_flags.clear();
      for (const Flag& flag : plugin.flags) run.plugin_flags[flag.name] = flag.example;
      check_trains_like_cpu(run, 1e-4);
    }
  }

  TEST_CASE("bf16 follows the CPU in both forms, and no order of threads changes a bit") {
    RunSetup run = small_run(Device::cuda);
    run.dtype = Precision::bf16;
    for (const auto each : {gpu::AttentionForm::cublas, gpu::AttentionForm::flash}) {
      run.machine.cuda_attention = each;
      check_trains_like_cpu(run, 0x1p-6);
      const auto forwards = history_of(run);
      const emulator::RestoreSettings restore;
      emulator::settings().reversed = true;
      CHECK(history_of(run) == forwards);
    }
  }

  TEST_CASE("a step with every fusion follows the plain kernels, in under half of the launches") {
    RunSetup run = small_run(Device::cuda);
    run.model = {
        .vocabulary = 1031, .layers = 1, .width = 64, .heads = 2, .mlp = 64, .context = 44};
    run.batch = 3;
    run.steps = 2;
    run.optimizer = OptimizerKind::sgd;  // Adam would make a whole step of a last bit
    run.machine.cuda_attention = gpu::AttentionForm::flash;
    for (const Precision dtype : {Precision::f32, Precision::bf16}) {
      run.dtype = dtype;
      const emulator::Observations before = emulator::observed();
      const auto actual = history_of(run);
      const emulator::Observations between = emulator::observed();
      const Choice plain(gpu::tuned, gpu::set_tuned, false);
      for (const auto& metric : history_of(run)) {
        INFO(metric.first);
        CHECK(relative_error(actual.at(metric.first), metric.second) <
              (dtype == Precision::f32 ? 1e-5 : 0x1p-8));
      }
      CHECK(2 * (between.launches - before.launches) <
            emulator::observed().launches - between.launches);
      CHECK(between.odd_matmuls == before.odd_matmuls);
      CHECK(emulator::observed().odd_matmuls > between.odd_matmuls);
    }
  }

  TEST_CASE("GPT-2's block follows the CPU, with its biases and GELU fused") {
    RunSetup run = small_run(Device::cuda);
    run.family = "gpt2";
    run.model = {.layers = 1, .width = 64, .heads = 2, .mlp = 72, .context = 44};
    run.batch = 3;
    run.steps = 3;
    run.optimizer = OptimizerKind::sgd;
    run.read_sources();
    check_trains_like_cpu(run, 1e-4);
    run.dtype = Precision::bf16;
    check_trains_like_cpu(run, 0x1p-6);
    Trainer trainer(run);
    const auto costs = gpu::profile_kernels([&] { take_step(trainer, 0); });
    CHECK(costs.at("matmul with a bias").launches == 4);
    CHECK(costs.at("gelu_backward").launches == 1);
  }

  TEST_CASE("FP8 follows the CPU, through cuBLASLt") {
    RunSetup run = small_run(Device::cuda);
    run.model = {.layers = 1, .width = 32, .heads = 2, .mlp = 32, .context = 8};
    run.dtype = Precision::fp8;
    run.lr = 1e-3;
    check_trains_like_cpu(run, 0x1p-5);
    Trainer trainer(run);
    CHECK(gpu::profile_kernels([&] { take_step(trainer, 0); })["matmul in fp8"].launches == 12);
  }

  // The identity picks out each encoded value by itself.
  TEST_CASE("every bf16 value is encoded as the CPU rounds it") {
    for (const Fp8 format : {Fp8::e4m3, Fp8::e5m2}) {
      const Tensor values = empty({4096, 16}, DType::bf16),
                   one = ones({}, DType::f32, Device::cuda);
      std::iota(static_cast<uint16_t*>(Array(values).data),
                static_cast<uint16_t*>(Array(values).data) + 65536, 0);
      const Tensor numbers = where(isfinite(values), values, 0), on_card = numbers.to(Device::cuda);
      const Tensor identity =
          (unsqueeze(arange(16), 1) == arange(16)).to(DType::bf16).to(Device::cuda);
      const Tensor out = empty(values.shape(), DType::f32, Device::cuda);
      REQUIRE(cuda_backend().matmul_fp8({on_card, one, one, format == Fp8::e5m2},
                                        {identity, one, one}, out));
      CHECK(out.to_vector() == round_to_fp8(numbers.to(DType::f32), format).to_vector());
    }
  }

  TEST_CASE("a recorded step is one graph, one wait, and no allocation") {
    Trainer trainer(small_run(Device::cuda));
    for (const int64_t step : {0, 1, 2}) take_step(trainer, step);
    const emulator::Observations before = emulator::observed();
    take_step(trainer, 3);
    const emulator::Observations& after = emulator::observed();
    CHECK(after.graph_launches - before.graph_launches == 1);
    CHECK(after.launches - before.launches == 3);  // to set the batch, the noise and the rate
    CHECK(after.waits - before.waits == 1);
    CHECK(after.allocations == before.allocations);
  }

  TEST_CASE("a checkpoint from either device loads on the other, and samples the same text") {
    for (const Device device : {Device::cuda, Device::cpu}) {
      Trainer trainer(small_run(device));
      take_step(trainer, 0);
      const auto folder =
          std::filesystem::temp_directory_path() / fmt::format("clearhead-cuda-{}", getpid());
      save_checkpoint(folder, trainer, 1);
      GPT loaded = load_model(folder);
      std::filesystem::remove_all(folder);
      loaded.to(device == Device::cpu ? Device::cuda : Device::cpu);

      const Parameters& saved = trainer.model().parameters();
      const Parameters& found = loaded.parameters();
      REQUIRE(found.size() == saved.size());
      for (size_t i = 0; i < saved.size(); ++i) {
        CHECK(found[i].value.to_vector() == saved[i].value.to_vector());
      }
      const SamplingOptions options{.max_tokens = 12};
      CHECK(generate(loaded, {1, 2, 3}, options) ==
            generate(trainer.text()->gpt(), {1, 2, 3}, options));
    }
  }
}

}  // namespace clearhead::test
