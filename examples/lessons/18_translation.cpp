// Translation: cross-attention, padding masks and beam search
#include <algorithm>

#include "examples/lessons/lesson.hpp"

// The queries come from the target, and the keys and values from the source.
Tensor cross_attention_weights(const Tensor& q, const Tensor& k, const Tensor& is_real) {
  const Tensor logits = ch::matmul(q, ch::transpose(k, 0, 1));
  return ch::softmax(ch::where(is_real, logits, -HUGE_VAL));
}

void attend_across() {
  section("Two queries, three keys");
  const Tensor q = numbers({2, 0, 0, 2}, {2, 2});
  const Tensor k = numbers({0, 1, 1, 0, 0, 0}, {3, 2});  // the last is padding
  show("no mask", cross_attention_weights(q, k, numbers({1, 1, 1}) > 0));
  const Tensor masked = cross_attention_weights(q, k, numbers({1, 1, 0}) > 0);
  show("masked", masked);
  agree("masked and unpadded weights", ch::slice(masked, 1, 0, 2),
        cross_attention_weights(q, ch::slice(k, 0, 0, 2), numbers({1, 1}) > 0));
}

void pad_a_whole_model() {
  section("An encoder and a decoder");
  const ch::BlockOptions block = {.attention = {.width = 8, .heads = 2}, .mlp = {.hidden = 16}};
  ch::BlockOptions decoding = block;
  decoding.causal = decoding.cross_attention = true;
  const ch::Stack encoder("encoder", {block}), decoder("decoder", {decoding});
  encoder.to(ch::DType::f64);
  decoder.to(ch::DType::f64);
  const auto run = [&](const Tensor& source, const Tensor& target, const Tensor& mask) {
    ch::Pass pass;
    const Tensor memory = encoder.forward(source, pass, {.mask = mask});
    return decoder.forward(target, pass, {.memory = {memory, mask}});
  };

  // The source has three tokens and two of padding, and the target has two and two.
  const Tensor source = noise({1, 5, 8}, 1), target = noise({1, 4, 8}, 2);
  const auto first = [](const Tensor& x, int64_t count) { return ch::slice(x, 1, 0, count); };
  const Tensor alone = run(first(source, 3), first(target, 2), {});
  agree("padded and unpadded outputs", first(run(source, target, ch::arange(5) < 3), 2), alone);
  claim("without the mask they differ",
        ch::amax(ch::abs(first(run(source, target, {}), 2) - alone)).item() > 1e-5);
}

struct Hypothesis {
  bool is_finished() const { return text.ends_with('.'); }

  std::string text;
  double p = 1;
};

// A made-up model: what may follow each start of a sentence, and with what probability.
std::vector<Hypothesis> next_tokens(const std::string& text) {
  if (text.empty()) return {{"a", 0.6}, {"the", 0.4}};
  if (text == "a") return {{" cat", 0.4}, {" cow", 0.3}, {" dog", 0.3}};
  if (text == "the") return {{" dog", 0.9}, {" cat", 0.1}};
  return {{".", 1}};
}

Hypothesis beam_search(size_t width) {
  std::vector<Hypothesis> beam = {{""}};
  while (!std::ranges::all_of(beam, &Hypothesis::is_finished)) {
    std::vector<Hypothesis> longer;
    for (const Hypothesis& start : beam) {
      if (start.is_finished()) {
        longer.push_back(start);
        continue;
      }
      for (const Hypothesis& token : next_tokens(start.text))
        longer.push_back({start.text + token.text, start.p * token.p});
    }
    std::ranges::stable_sort(longer, std::greater(), &Hypothesis::p);
    longer.resize(std::min(longer.size(), width));
    beam = longer;
  }
  return beam[0];
}

void search() {
  section("Beam search");
  for (const size_t width : {1, 2}) {
    const Hypothesis best = beam_search(width);
    fmt::print("beam {}: {} p = {:.2f}\n", width, best.text, best.p);
  }
  claim("the wider beam finds a likelier sentence", beam_search(2).p > beam_search(1).p);

  section("The length penalty");
  for (const auto& [length, log_p] : {std::pair(4, -3.0), std::pair(13, -4.0)}) {
    const double score = log_p / std::pow((5 + length) / 6.0, 0.6);
    fmt::print("{} tokens: ln p = {:.1f}, score = {:.2f}\n", length, log_p, score);
  }
}

int main() {
  attend_across();
  pad_a_whole_model();
  search();
  return exit_status();
}
