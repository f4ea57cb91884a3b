// The emulator is worth only what it catches, so these plant faults in the real kernels.
#include "tests/cuda/compare.hpp"
#include "tests/cuda/emulator/emulator.hpp"

namespace clearhead::test {
namespace {

// Between them they reach every barrier in cuda/kernels.
std::vector<Experiment> experiments_with_barriers() {
  return {
      [](Trial& t) {
        const Tensor x = t.normal({2, 2100}, DType::f32);
        t.kernels.softmax(x, t.watch(empty_like(x)));
      },
      [](Trial& t) {
        const Tensor ids = t.indices({140}, 2), dy = t.normal({140, 130}, DType::f64);
        t.kernels.embedding_backward(ids, dy, t.watch(empty({2, 130}, DType::f64, t.device)));
      },
      attention_experiment({1, 1, 1, 40, 40, 40, 40, true}, DType::bf16),
      [](Trial& t) {
        const Tensor x = t.normal({80, 128}, DType::f32), gain = t.normal({128}, DType::f32);
        t.kernels.norm_backward({x, gain, {}, {}, 1e-6}, x, empty_like(x),
                                t.watch(empty_like(gain)));
      },
      [](Trial& t) {
        const Tensor x = t.normal({20, 20}, DType::f32), y = t.watch(zeros_like(x)),
                     between = zeros_like(x);
        t.kernels.replayable([&] {
          raw::copy(between, x);
          raw::copy(y, raw::transpose(between, 0, 1));
        })();
      },
  };
}

bool is_caught(const emulator::Barrier& barrier, const Experiment& experiment,
               const std::vector<std::vector<double>>& expected) {
  const auto shows = [&](bool reversed) {
    const emulator::RestoreSettings restore;
    emulator::settings().omitted_barrier = barrier;
    emulator::settings().reversed = reversed;
    try {
      return results_on_cuda(experiment) != expected;
    } catch (const Failure&) {
      return true;
    }
  };
  return shows(false) || shows(true);
}

}  // namespace

TEST_SUITE("planted") {
  TEST_CASE("the order of threads changes no bit, until any one barrier is left out") {
    const auto form = with_form(gpu::AttentionForm::flash);
    size_t planted = 0;
    for (const Experiment& experiment : experiments_with_barriers()) {
      emulator::observed().barriers.clear();
      const auto expected = results_on_cuda(experiment);
      CHECK(!is_caught({}, experiment, expected));
      for (const emulator::Barrier& barrier : std::set(emulator::observed().barriers)) {
        INFO(std::string(barrier.file), ":", barrier.line);
        CHECK(is_caught(barrier, experiment, expected));
        ++planted;
      }
    }
    CHECK(planted == 11);  // as many as cuda/kernels has
  }

  TEST_CASE("a missing wait for cp.async, or a wrong layout for the tensor cores, is caught") {
    using Slip = emulator::Settings::Slip;
    const auto form = with_form(gpu::AttentionForm::flash);
    const Experiment experiment = attention_experiment({1, 1, 1, 20, 40, 32, 32}, DType::bf16);
    const auto expected = results_on_cuda(experiment);
    for (const Slip slip :
         {Slip::no_wait_for_copies, Slip::no_transpose, Slip::swapped_halves_of_a}) {
      const emulator::RestoreSettings restore;
      emulator::settings().slip = slip;
      CHECK(relative_error(results_on_cuda(experiment)[0], expected[0]) > 0.1);
    }
  }

  TEST_CASE("a wrong leading dimension is caught") {
    const Experiment product = [](Trial& t) {
      const Tensor a = t.normal({3, 5}, DType::f32), b = t.normal({5, 7}, DType::f32);
      t.watch(raw::matmul(a, b, DType::f32));
    };
    const auto expected = results_on_cuda(product);
    const emulator::RestoreSettings restore;
    emulator::settings().added_to_lda = 1;
    CHECK(relative_error(results_on_cuda(product)[0], expected[0]) > 0.1);
    emulator::settings().added_to_lda = 5 - 7;  // the other side of the matrix
    CHECK_THROWS_WITH_AS(results_on_cuda(product), "cublasGemmEx_64 failed: invalid value",
                         Failure);
    emulator::settings().added_to_lda = 1000;
    CHECK_THROWS_WITH_AS(results_on_cuda(product), doctest::Contains("not within a block"),
                         Failure);
  }
}

}  // namespace clearhead::test
