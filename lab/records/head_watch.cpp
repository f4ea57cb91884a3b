#include "lab/records/head_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace clearhead {
namespace {

constexpr int64_t patience = 10;  // steps
// A healthy head may be sharp, but needs no logit as large as the first. Past the second, every run
// of Wortsman et al. failed.
constexpr double needless_logit = 500, runaway_logit = 1e4;
constexpr double growth = 10;        // since the run's start
constexpr double at_the_cap = 0.99;  // where tanh's slope is 0.02

}  // namespace

void HeadWatch::observe(const Sighting& now) {
  step_ = now.step;
  if (std::isnan(now.entropy) && std::isnan(now.max_logit)) return;
  Head& head = heads_.try_emplace({now.layer, now.head}, Head{now, now}).first->second;
  head.last = now;
  const auto follow = [&](std::optional<Sighting>& since, bool holds) {
    since = holds ? std::optional(since.value_or(now)) : std::nullopt;
  };
  follow(head.sharp_since, now.entropy < sharp_entropy);
  follow(head.capped_since, softcap_ > 0 && now.max_logit >= at_the_cap * softcap_ &&
                                head.first.max_logit < 0.9 * softcap_);
  if (!capped_ && has_lasted(head.capped_since)) capped_ = head.capped_since;

  if (head.first.step == now.step) largest_at_start_ = std::fmax(largest_at_start_, now.max_logit);
  if (now.max_logit > (largest_ ? largest_->max_logit : -HUGE_VAL)) largest_ = now;
  if (!runaway_ && now.max_logit > std::max(runaway_logit, growth * largest_at_start_))
    runaway_ = now;
}

void HeadWatch::end_step() {
  if (!collapse_) collapse_ = first_to_collapse(false);
}

std::string HeadWatch::place_of(const Sighting& sighting) const {
  const size_t layer = sighting.layer;
  return fmt::format(
      "{}, head {}",
      layer < layer_names_.size() ? layer_names_[layer] : fmt::format("layer {}", layer),
      sighting.head);
}

bool HeadWatch::has_lasted(const std::optional<Sighting>& since) const {
  return since && step_ - since->step + 1 >= patience;
}

bool HeadWatch::has_run_away(const Head& head) const {
  return head.last.max_logit > std::max(needless_logit, growth * std::abs(head.first.max_logit));
}

size_t HeadWatch::count(std::optional<Sighting> Head::*since) const {
  return std::count_if(heads_.begin(), heads_.end(),
                       [&](const auto& entry) { return (entry.second.*since).has_value(); });
}

// A sharp head has collapsed if its logits have run away too, or if nearly all the others are
// sharp.
std::optional<HeadWatch::Sighting> HeadWatch::first_to_collapse(bool at_once) const {
  const auto is_settled = [&](const auto& entry) {
    return at_once ? entry.second.sharp_since.has_value() : has_lasted(entry.second.sharp_since);
  };
  const auto sharp = static_cast<size_t>(std::count_if(heads_.begin(), heads_.end(), is_settled));
  std::optional<Sighting> first;
  for (const auto& entry : heads_) {
    const std::optional<Sighting>& since = entry.second.sharp_since;
    const bool is_general = 4 * sharp >= 3 * heads_.size() &&
                            (heads_.size() > 2 || std::isnan(entry.second.last.max_logit));
    if (!since || !is_settled(entry) || !(is_general || has_run_away(entry.second))) continue;
    if (!first || since->step < first->step) first = since;
  }
  return first;
}

std::string HeadWatch::describe_collapse(bool diverged) const {
  const std::optional<Sighting> first =
      collapse_ || !diverged ? collapse_ : first_to_collapse(true);
  std::string text;
  if (first) {
    text = fmt::format(
        " the entropy collapsed first in {}, at step {}: it fell to {:.2g} nats{}. "
        "At step {}, {} of the {} heads are under {} nats.",
        place_of(*first), first->step, std::max(first->entropy, 0.0),
        std::isnan(first->max_logit) ? ""
                                     : fmt::format(", with logits up to {:.3g}", first->max_logit),
        step_, count(&Head::sharp_since), heads_.size(), sharp_entropy);
  }
  if (runaway_ && largest_) {
    text += fmt::format(" {} logits passed {:g} at step {}, in {}, and reached {:.3g} at step {}.",
                        first ? "The" : "the", std::max(runaway_logit, growth * largest_at_start_),
                        runaway_->step, place_of(*runaway_), largest_->max_logit, largest_->step);
  }
  return text.empty() ? "" : "Attention collapse:" + text;
}

std::string HeadWatch::describe_cap() const {
  if (!capped_) return "";
  return fmt::format(
      "Logits at the cap: from step {}, {} sat at the soft-cap of {:g}, which "
      "passes no gradient. At step {}, {} of the {} heads are there.",
      capped_->step, place_of(*capped_), softcap_, step_, count(&Head::capped_since),
      heads_.size());
}

}  // namespace clearhead
