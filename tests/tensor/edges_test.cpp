// Whole numbers that a float would round, views that leave their storage, and memory that runs out.
#include "tensor/allocator.hpp"
#include "tensor/cpu/memory.hpp"
#include "tensor/cpu/parallel.hpp"
#include "tests/support.hpp"

TEST_CASE("whole numbers stay exact at the edges of f32 and f64") {
  using Whole = std::vector<int64_t>;
  const RandomKey key(1);
  for (uint64_t trial = 0; trial < 200; ++trial) {
    const auto near_an_edge = [&](uint64_t draw) {
      const RandomKey own = key.fork(trial).fork(draw);
      const int64_t size =
          (int64_t{1} << std::array{24, 31, 53, 61}[own.below(4, 0)]) + own.below(7, 1) - 3;
      return own.below(2, 2) == 0 ? size : -size;
    };
    const int64_t a = near_an_edge(0), b = trial % 2 == 0 ? near_an_edge(1) : a + 1;
    INFO(a, " and ", b);
    const Tensor x = index_tensor(Whole{a}, {1}), both = index_tensor(Whole{a, b}, {2});
    for (const Operand& y : {Operand(b), Operand(index_tensor(Whole{b}, {1}))}) {
      const Tensor written = clone(x), assigned = clone(x);
      written -= y;
      assign(assigned, y);
      CHECK(cat({x + y, written, assigned, maximum(x, y), minimum(x, y), where(x < y, y, x),
                 clamp(x, y, y)})
                .to_indices() ==
            Whole{a + b, a - b, b, std::max(a, b), std::min(a, b), std::max(a, b), b});
      CHECK(cat({x == y, x < y, x >= y}).to_indices() == Whole{a == b, a < b, a >= b});
    }
    CHECK(cat({-x, abs(x), floor(x), relu(x), x * 3}).to_indices() ==
          Whole{-a, std::abs(a), a, std::max<int64_t>(a, 0), a * 3});
    CHECK(stack({sum(both), amax(both), argmax(both, 0)}).to_indices() ==
          Whole{a + b, std::max(a, b), b > a});
    CHECK(scatter_add(x, 0, zeros({2}, DType::i64), both).to_indices() == Whole{2 * a + b});
    CHECK(gather(both, 0, ones({1}, DType::i64)).to_indices() == Whole{b});
    if (std::abs(a) > int64_t{1} << 32) continue;
    CHECK(cat({x == static_cast<double>(a), x < static_cast<double>(a) + 0.5,
               x == static_cast<double>(a + 1)})
              .to_indices() == Whole{1, 1, 0});
    assign(x, static_cast<double>(a + 2));
    CHECK(x.to_indices() == Whole{a + 2});
  }
  CHECK_REFUSED(arange(2) + ~uint64_t{0}, "too large for i64");
}

TEST_CASE("floating values pass through nothing narrower than their dtype") {
  for (const Tensor& x : {rand({100}, DType::f64), randn({100}, DType::f64)})
    CHECK(sum(x == x.to(DType::f32).to(DType::f64)).item() == 0);
  const Tensor narrow = (noise({64, 7}, 1) + 3).to(DType::bf16), wide = narrow.to(DType::f64);
  CHECK_CLOSE(mean(narrow, {1}), mean(wide, {1}).to(DType::bf16), 0);
  CHECK_CLOSE(logsumexp(narrow, {1}), logsumexp(wide, {1}).to(DType::bf16), 0);
}

TEST_CASE("a view cannot leave its storage") {
  const Tensor x = arange(4);
  CHECK(x.as_strided({2}, {3}, 0).to_vector() == Values{0, 3});
  CHECK(x.as_strided({0}, {1}, 9).numel() == 0);
  CHECK_REFUSED(x.as_strided({5}, {1}, 0), "does not fit a storage of 4");
  CHECK_REFUSED(x.as_strided({}, {}, 4), "does not fit");
  CHECK_REFUSED(x.as_strided({2}, {1}, -1), "does not fit");
  CHECK_REFUSED(x.as_strided({2}, {-1}, 0), "does not fit");
  CHECK_REFUSED(x.as_strided({5}, {int64_t{1} << 62}, 0), "does not fit");
  CHECK_REFUSED(x.as_strided({2, 2}, {1}, 0), "does not fit");
}

TEST_CASE("memory that runs out inside a parallel region is a Failure" *
          doctest::skip(under_sanitizers)) {
  const auto ask_too_much = [](int64_t, int64_t) {
    const cpu::RowBuffer<double> buffer(int64_t{1} << 55);
  };
  CHECK_THROWS_AS(cpu::parallel_for(2, 1 << 20, ask_too_much), Failure);
}

TEST_CASE("the allocator lets go of sizes that are over, and keeps those that come round") {
  constexpr int64_t mebibyte = 1 << 20;
  int acquired = 0;
  const auto allocator = std::make_shared<CachingAllocator>(
      Device::cpu, CachingAllocator::System{[&](int64_t) { return ++acquired, ::operator new(1); },
                                            [](void* block) { ::operator delete(block); }, true});
  for (int64_t size = 1; size <= 100; ++size) allocator->allocate(size * mebibyte);
  CHECK(allocator->peak_bytes() < 130 * mebibyte);
  const auto step = [&] {
    for (const int64_t size : {100, 50, 20}) allocator->allocate(size * mebibyte);
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) step();
  const int before = acquired;
  step();
  CHECK(acquired == before);
}
