// What QK-Norm costs: one key among thousands
#include "examples/lessons/lesson.hpp"

// The most weight that one of n keys can get, if every logit is within ±bound.
double most_weight(double bound, double n) { return 1 / (1 + (n - 1) * std::exp(-2 * bound)); }

// The weight that a normalised query gives to the first of its keys. `sharpening` multiplies the
// logits.
double weight_on_first(const Tensor& query, const Tensor& keys, double sharpening = 1) {
  const Tensor logits = ch::sum(ch::rms_norm(query, {}, 0) * ch::rms_norm(keys, {}, 0), {1}) /
                        std::sqrt(query.numel());
  return ch::select(ch::softmax(logits * sharpening, 0), 0, 0).item();
}

int main() {
  constexpr int64_t d = 16;
  const Tensor query = noise({1, d}, 0);

  section("The weight on the one key that matches, with d = 16");
  fmt::print("  keys   bound  opposed   random  scalable\n");
  bool reaches_bound = true, stays_under = true;
  double least_scalable = 1;
  for (const int64_t n : {32, 256, 2048, 8192}) {
    const Tensor opposed = ch::cat({query, ch::expand(-query, {n - 1, d})}, 0);
    const Tensor random = ch::cat({query, noise({n - 1, d}, 1)}, 0);
    const double bound = most_weight(std::sqrt(d), static_cast<double>(n));
    const double best = weight_on_first(query, opposed), usual = weight_on_first(query, random);
    const double scalable = weight_on_first(query, random, std::log(n));
    fmt::print("{:6} {:7.3f} {:8.3f} {:8.3f} {:9.3f}\n", n, bound, best, usual, scalable);
    reaches_bound &= std::abs(best - bound) < 1e-12;
    stays_under &= usual < bound;
    least_scalable = std::min(least_scalable, scalable);
  }
  claim("keys that point straight away from the query reach the bound exactly", reaches_bound);
  claim("random keys stay under it", stays_under);
  claim("with the logits times ln n, the match keeps over 90% at every length",
        least_scalable > 0.9);

  section("The number of keys at which the match must fall under a half");
  for (const int size : {16, 64, 128}) {
    fmt::print("d = {:3}: at best {:.2g}, and among random keys about {:.2g}\n", size,
               1 + std::exp(2 * std::sqrt(size)), 1 + std::exp(std::sqrt(size) - 0.5));
  }
  return exit_status();
}
