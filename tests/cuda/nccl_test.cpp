// Summing gradients from card to card, over the stand-in for NCCL.
#include "lab/training/trainer.hpp"
#include "tests/cuda/compare.hpp"
#include "tests/cuda/emulator/emulator.hpp"

namespace clearhead::test {
namespace {

// The empty name is the program itself, which holds the stand-in.
void name_nccl(const char* library) { setenv("CLEARHEAD_NCCL", library, 1); }

// As if a second rank had the same gradients.
void double_each(std::vector<float>& values) {
  for (float& value : values) value *= 2;
}

}  // namespace

TEST_SUITE("nccl") {
  TEST_CASE("each bucket leaves after its last write, while later kernels run") {
    const emulator::RestoreSettings restore;
    emulator::settings().sum_over_ranks = double_each;
    name_nccl("");
    constexpr int64_t size = 9000;
    const Tensor gradients = empty({3 * size}, DType::f32, Device::cuda),
                 x = ones({size}, DType::f32, Device::cuda);
    const gpu::SummingRun summing = Ranks().sum_on_cards(gradients, size);
    REQUIRE(static_cast<bool>(summing));
    const auto backward = [&] {
      raw::fill(gradients, 0);
      for (const int64_t bucket : {2, 1, 2, 0, 0})
        raw::update(raw::slice(gradients, 0, bucket * size, (bucket + 1) * size), Binary::add, x);
    };
    const auto step = cuda_backend().replayable([&] { summing(backward); });
    const auto sums = [&] { return raw::slice(gradients, 0, 0, 3 * size, size).to_vector(); };
    for (const std::vector<int64_t>& sent_after : {std::vector<int64_t>{6, 6, 6}, {3, 4, 6}, {}}) {
      emulator::observed() = {};
      step();
      CHECK(emulator::observed().all_reduces_at == sent_after);
      CHECK(sums() == std::vector<double>{4, 2, 4});
    }

    emulator::settings().slip = emulator::Settings::Slip::no_wait_for_event;
    summing(backward);
    CHECK(std::isnan(sums()[0]));
    CHECK_THROWS_WITH_AS(summing([&] { backward(), backward(); }),
                         doctest::Contains("after NCCL had taken it"), InputError);
  }

  TEST_CASE("without NCCL, or if it refuses the job, there is none") {
    const Tensor gradients = zeros({8}, DType::f32, Device::cuda);
    for (const char* library : {"off", ""}) {
      name_nccl(library);
      CHECK(!Ranks().sum_on_cards(gradients));
    }
  }
}

// Under mpirun, where the stand-in sums by MPI.
TEST_CASE("two ranks train to the same bits through NCCL as through the host" *
          doctest::test_suite("two_ranks") * doctest::skip()) {
  RunSetup run;
  run.model = {.layers = 1, .width = 16, .heads = 2, .mlp = 24, .context = 9};
  run.batch = 4;
  run.accumulate = 2;
  run.machine.device = Device::cuda;
  run.ranks = Ranks::join();
  REQUIRE(run.ranks.count() == 2);
  emulator::settings().sum_over_ranks = [&](std::vector<float>& values) {
    const Tensor host = empty({std::ssize(values)});
    std::ranges::copy(values, static_cast<float*>(Array(host).data));
    run.ranks.sum(host);
    std::copy_n(static_cast<float*>(Array(host).data), values.size(), values.begin());
  };
  const auto trained = [&](const char* library, size_t all_reduces) {
    name_nccl(library);
    emulator::observed() = {};
    Trainer trainer(run);
    for (int64_t step = 0; step < 3; ++step)
      trainer.step(step, {randint(256, {4, 10}, RandomKey(step))});
    CHECK(emulator::observed().all_reduces_at.size() == all_reduces);
    return trainer.optimizer().flat_weights().to_vector();
  };
  const std::vector<double> by_host = trained("off", 0);
  CHECK(trained("", 2) == by_host);                              // one run, and one recorded
  CHECK(trained(run.ranks.leads() ? "" : "off", 0) == by_host);  // one rank lacks it
  run.ranks.leave();
}

}  // namespace clearhead::test
