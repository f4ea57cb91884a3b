#include "lab/inference/findings.hpp"

#include <cmath>

#include "lab/charts/markup.hpp"
#include "lab/charts/terminal.hpp"
#include "lab/records/head_watch.hpp"

namespace clearhead {
namespace {

using charts::readable;

// A head has a job if it gives the job's key this much of its weight.
constexpr double job_score = 0.4;
// A short text can be sharp with a spread under the first. Not even a sink needs one over the
// second.
constexpr double wide_spread = 30, needless_spread = 1000;
// tanh's slope at 0.95 is under a tenth.
constexpr double near_cap = 0.95;
// From here on, neighbouring numbers are 2 apart, which is a factor of 7 in a weight.
constexpr double coarse_in_bf16 = 256, coarse_in_f16 = 2048, largest_f16 = 65504;

struct Head {
  int64_t layer, number;
  double max_logit, row_spread, entropy, first_token_weight, induction, previous_token, own_token;
};

using Heads = std::vector<Head>;

Heads heads_of(const Inspection& found) {
  std::map<std::string, std::vector<double>> all;
  for (const auto& [name, values] : found.heads) all[name] = values.to_vector();
  const int64_t in_a_layer = found.heads.at("entropy").size(1);
  Heads heads;
  for (int64_t i = 0; i < std::ssize(all["entropy"]); ++i) {
    const auto of = [&](const char* name) { return all.at(name)[i]; };
    heads.push_back({i / in_a_layer, i % in_a_layer, of("max_logit"), of("row_spread"),
                     of("entropy"), of("first_token_weight"), of("induction"), of("previous_token"),
                     of("own_token")});
  }
  return heads;
}

class Findings {
 public:
  Findings(const Inspection& found, const GPTConfig& config)
      : heads_(heads_of(found)), cap_(config.softcap) {
    // Row n of a head with no preference gives the first token 1 / n.
    double by_chance = 0;
    for (int64_t n = 1; n <= found.longest_window; ++n)
      by_chance += 1 / static_cast<double>(n * found.longest_window);
    sink_weight_ = std::max(0.5, 2 * by_chance);

    find_not_finite();
    find_saturated();
    find_capped();
    find_too_large();
    if (sentences.empty()) say_healthy();
    advise_on_bf16(found.top_logit, found.dtype);
    find_jobs();
  }

  std::vector<std::string> sentences;

 private:
  // Those that pass the test, with the largest `rank` first.
  Heads ranked(double Head::*rank, const std::function<bool(const Head&)>& test) const {
    Heads chosen;
    std::copy_if(heads_.begin(), heads_.end(), std::back_inserter(chosen), test);
    std::stable_sort(chosen.begin(), chosen.end(), [&](const Head& a, const Head& b) {
      return std::abs(a.*rank) > std::abs(b.*rank);
    });
    return chosen;
  }

  std::string count_of(const Heads& some, const char* one, const char* several) const {
    return fmt::format("{} of the {} heads {}", some.size(), heads_.size(),
                       some.size() == 1 ? one : several);
  }

  static std::string list_of(const Heads& some, double Head::*shown) {
    constexpr size_t most_named = 4;
    std::string list;
    for (size_t i = 0; i < std::min(some.size(), most_named); ++i)
      charts::append_item(list, fmt::format("layer {} head {} ({})", some[i].layer, some[i].number,
                                            readable(some[i].*shown)));
    return some.size() > most_named ? fmt::format("{} and {} more", list, some.size() - most_named)
                                    : list;
  }

  bool is_sink(const Head& head) const { return head.first_token_weight >= sink_weight_; }

  bool is_saturated(const Head& head) const {
    const bool has_job = head.induction >= job_score || head.previous_token >= job_score;
    const bool is_at_rest =
        (is_sink(head) || head.own_token >= job_score) && head.row_spread < needless_spread;
    return head.entropy < sharp_entropy && head.row_spread > wide_spread && !has_job && !is_at_rest;
  }

  void find_not_finite() {
    const auto is_broken = [](const Head& head) {
      return !std::isfinite(head.max_logit + head.entropy);
    };
    const auto first = std::find_if(heads_.begin(), heads_.end(), is_broken);
    if (first == heads_.end()) return;
    sentences.push_back(
        fmt::format("Attention is not finite, first in layer {} head {}: a weight is NaN or "
                    "infinite, or something has overflowed.",
                    first->layer, first->number));
  }

  void find_saturated() {
    const Heads some =
        ranked(&Head::row_spread, [&](const Head& head) { return is_saturated(head); });
    if (some.empty()) return;
    sentences.push_back(fmt::format(
        "{} saturated: each query gives nearly all its weight to one key, by no rule that was "
        "tested, and almost no gradient passes the softmax. By row spread: {}.",
        count_of(some, "is", "are"), list_of(some, &Head::row_spread)));
  }

  void find_capped() {
    const Heads some = ranked(&Head::max_logit, [&](const Head& head) {
      return cap_ > 0 && head.max_logit >= near_cap * cap_;
    });
    if (some.empty()) return;
    sentences.push_back(
        fmt::format("{} the soft-cap of {:g}, where it passes little gradient and hides how large "
                    "the logits are: {}.",
                    count_of(some, "reaches", "reach"), cap_, list_of(some, &Head::max_logit)));
  }

  void find_too_large() {
    const Heads some = ranked(&Head::max_logit, [](const Head& head) {
      return std::isfinite(head.max_logit) && std::abs(head.max_logit) >= coarse_in_bf16;
    });
    if (some.empty()) return;
    const double largest = std::abs(some[0].max_logit),
                 bf16_step = std::ldexp(1, std::ilogb(largest) - 7);
    std::string text = fmt::format(
        "{} logits too large for bf16 to resolve: {}. At the largest, bf16 moves in steps of "
        "{:.0f}",
        count_of(some, "has", "have"), list_of(some, &Head::max_logit), bf16_step);
    text += largest > largest_f16      ? ", and f16 overflows."
            : largest >= coarse_in_f16 ? fmt::format(", and f16 in steps of {:.0f}.", bf16_step / 8)
                                       : ".";
    if (some[0].row_spread < largest / 4) {
      text += fmt::format(
          " That head's row spread is only {}: most of the logit is common to its row, and the "
          "softmax ignores it.",
          readable(some[0].row_spread));
    }
    sentences.push_back(text);
  }

  // From 128, bf16 moves in steps of 1, which changes a probability by a factor of e.
  void advise_on_bf16(double top_logit, DType dtype) {
    const bool has_coarse_heads = std::ranges::any_of(heads_, [](const Head& head) {
      return std::isfinite(head.max_logit) && std::abs(head.max_logit) >= coarse_in_bf16;
    });
    if (!has_coarse_heads && !(std::isfinite(top_logit) && top_logit >= 128)) return;
    const std::string cause =
        top_logit >= 128 ? fmt::format("Its output logits, at about {}, are", readable(top_logit))
                         : "Its attention logits are";
    const std::string advice =
        fmt::format("{} {} too large for bf16, here and in transformers.",
                    dtype == DType::bf16 ? "These figures were computed in bf16, so the loss is "
                                           "not the model's own; use --dtype f32."
                                         : "Keep this model in f32, because --dtype bf16 would "
                                           "change its predictions and its loss.",
                    cause);
    sentences.insert(dtype == DType::bf16 ? sentences.begin() : sentences.end(), advice);
  }

  void say_healthy() {
    const auto largest = [&](double Head::*measure) {
      return readable(ranked(measure, [](const Head&) { return true; })[0].*measure);
    };
    sentences.push_back(
        fmt::format("Attention looks healthy on this text: the largest logit is {}, and the widest "
                    "spread within a row is {}.",
                    largest(&Head::max_logit), largest(&Head::row_spread)));
  }

  void find_jobs() {
    const auto say = [&](double Head::*score, double least, const char* one, const char* several,
                         const char* meaning) {
      const Heads some = ranked(score, [&](const Head& head) { return head.*score >= least; });
      if (!some.empty())
        sentences.push_back(fmt::format("{}, {}: {}.", count_of(some, one, several), meaning,
                                        list_of(some, score)));
    };
    say(&Head::first_token_weight, sink_weight_, "is a sink", "are sinks",
        "resting on the first token when there is nothing to look for");
    say(&Head::induction, job_score, "is an induction head", "are induction heads",
        "looking at what followed the same token last time");
    say(&Head::previous_token, job_score, "is a previous-token head", "are previous-token heads",
        "looking one place back");
  }

  Heads heads_;
  double cap_, sink_weight_;
};

}  // namespace

std::vector<std::string> findings_of(const Inspection& found, const GPTConfig& config) {
  return Findings(found, config).sentences;
}

}  // namespace clearhead
