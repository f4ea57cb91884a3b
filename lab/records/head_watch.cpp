#include "lab/records/head_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lab/records/metrics.hpp"
#include "tensor/json.hpp"

namespace clearhead {
namespace {

constexpr int64_t patience = 10;  // steps
// A healthy head may be sharp, but needs no logit as large as the first. Past the second, every run
// of Wortsman et al. failed.
constexpr double needless_logit = 500, large_logit = 1000, runaway_logit = 1e4;
constexpr double growth = 10;        // since the run's start
constexpr double at_the_cap = 0.99;  // where tanh's slope is 0.02

}  // namespace

void HeadWatch::observe(const Json& line) {
  std::map<Place, Sighting> sightings;
  for_each_number(line, [&](const std::string& name, const std::vector<size_t>& at, double value) {
    if (name != "entropy" && name != "max_logit") return;
    Sighting blank = {.step = line.at("step")};
    if (!at.empty()) blank.layer = at[0];
    if (at.size() > 1) blank.head = at[1];
    Sighting& sighting = sightings.try_emplace({blank.layer, blank.head}, blank).first->second;
    (name == "entropy" ? sighting.entropy : sighting.max_logit) = value;
  });
  for (const auto& entry : sightings) follow(entry.second);
  if (!collapse_ && !sightings.empty()) collapse_ = first_to_collapse(false);
}

void HeadWatch::follow(const Sighting& now) {
  step_ = now.step;
  if (std::isnan(now.entropy) && std::isnan(now.max_logit)) return;
  Head& head = heads_.try_emplace({now.layer, now.head}, Head{now, now}).first->second;
  // A log may have the two measures at different steps.
  if (std::isnan(head.first.max_logit)) head.first.max_logit = now.max_logit;
  if (!std::isnan(now.max_logit)) head.last = now;
  const auto track = [&](std::optional<Sighting>& since, bool holds) {
    since = holds ? std::optional(since.value_or(now)) : std::nullopt;
  };
  if (!std::isnan(now.entropy)) track(head.sharp_since, now.entropy < sharp_entropy);
  if (std::isnan(now.max_logit)) return;
  track(head.capped_since, softcap_ > 0 && now.max_logit >= at_the_cap * softcap_ &&
                               head.first.max_logit < 0.9 * softcap_);
  if (!capped_ && has_lasted(head.capped_since)) capped_ = head.capped_since;

  if (!first_logit_step_) first_logit_step_ = now.step;
  if (first_logit_step_ == now.step) largest_at_start_ = std::max(largest_at_start_, now.max_logit);
  track(head.large_since, now.max_logit > std::max(large_logit, growth * largest_at_start_));
  if (now.max_logit > (largest_ ? largest_->max_logit : -HUGE_VAL)) largest_ = now;
  if (!runaway_ && now.max_logit > std::max(runaway_logit, growth * largest_at_start_))
    runaway_ = now;
}

std::string HeadWatch::place_of(const Sighting& sighting) const {
  if (!sighting.layer) return "the model";
  const size_t layer = *sighting.layer;
  return (layer < layer_names_.size() ? layer_names_[layer] : fmt::format("layer {}", layer)) +
         (sighting.head ? fmt::format(", head {}", *sighting.head) : "");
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

std::string HeadWatch::tally(std::optional<Sighting> Head::*since, const std::string& state) const {
  const auto& [layer, head] = heads_.rbegin()->first;
  if (!layer) return "";
  return fmt::format(" At step {}, {} of the {} {} are {}.", step_, count(since), heads_.size(),
                     head ? "heads" : "layers", state);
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

Symptom HeadWatch::find_collapse(bool diverged) const {
  const std::optional<Sighting> first =
      collapse_ || !diverged ? collapse_ : first_to_collapse(true);
  std::string text;
  if (first) {
    text = fmt::format(
        " the entropy collapsed first in {}, at step {}: it fell to {:.2g} nats{}.{}",
        place_of(*first), first->step, std::max(first->entropy, 0.0),
        std::isnan(first->max_logit) ? ""
                                     : fmt::format(", with logits up to {:.3g}", first->max_logit),
        tally(&Head::sharp_since, fmt::format("under {} nats", sharp_entropy)));
  }
  if (runaway_ && largest_) {
    text += fmt::format(" {} logits passed {:g} at step {}, in {}, and reached {:.3g} at step {}.",
                        first ? "The" : "the", std::max(runaway_logit, growth * largest_at_start_),
                        runaway_->step, place_of(*runaway_), largest_->max_logit, largest_->step);
  }
  if (text.empty()) return {};
  return {"Attention collapse:" + text, first ? first->step : runaway_->step};
}

Symptom HeadWatch::find_growth() const {
  const Head* worst = nullptr;
  for (const auto& [place, head] : heads_) {
    if (head.large_since && (worst == nullptr || head.last.max_logit > worst->last.max_logit))
      worst = &head;
  }
  if (worst == nullptr) return {};
  return {fmt::format("Attention logits growing: in {}, the max logit grew from {:.3g} to {:.0f}, "
                      "and has been over {:g} since step {}.",
                      place_of(worst->last), worst->first.max_logit, worst->last.max_logit,
                      large_logit, worst->large_since->step),
          worst->large_since->step};
}

Symptom HeadWatch::find_cap() const {
  if (!capped_) return {};
  return {
      fmt::format("Logits at the cap: from step {}, {} sat at the soft-cap of {:g}, which "
                  "passes no gradient.{}",
                  capped_->step, place_of(*capped_), softcap_, tally(&Head::capped_since, "there")),
      capped_->step};
}

}  // namespace clearhead
