#include "lab/records/diagnosis.hpp"

#include <numeric>

#include "lab/support/json_file.hpp"

namespace clearhead {

void Diagnosis::observe(const Json& line) {
  step_ = line.at("step");
  diverged_ = line.at("grad_norm").is_null();
  heads_ = 0;
  const Json &entropy = line.at("entropy"), &max_logit = line.at("max_logit");
  for (size_t layer = 0; layer < entropy.size(); ++layer) {
    for (size_t head = 0; head < entropy.at(layer).size(); ++head, ++heads_) {
      const auto of_head = [&](const Json& all) { return number_or_nan(all.at(layer).at(head)); };
      observe_head({step_, layer, head, of_head(entropy), of_head(max_logit)});
    }
  }
  observe_loss(number_or_nan(line.at("loss")));
}

void Diagnosis::observe_head(const Sighting& now) {
  if (std::isnan(now.entropy + now.max_logit)) return;
  if (!largest_ || now.max_logit > largest_->max_logit) largest_ = now;
  if (!first_runaway_ && now.max_logit > runaway_logit) first_runaway_ = now;
  if (now.entropy >= collapsed_entropy) {
    fallen_.erase({now.layer, now.head});
    return;
  }
  const Sighting& since = fallen_.try_emplace({now.layer, now.head}, now).first->second;
  if (!first_collapse_ && has_lasted(since)) first_collapse_ = since;
}

void Diagnosis::observe_loss(double loss) {
  if (first_spike_.empty() && loss > best_mean_loss_ + spike) {
    first_spike_ = fmt::format("The loss first spiked at step {}, to {:.3g} from {:.3g}.", step_,
                               loss, best_mean_loss_);
  }
  recent_losses_.push_back(loss);
  if (std::ssize(recent_losses_) < patience) return;
  const double total = std::accumulate(recent_losses_.begin(), recent_losses_.end(), 0.0);
  best_mean_loss_ = std::min(best_mean_loss_, total / patience);
  recent_losses_.pop_front();
}

// A run may diverge before any fall has lasted. Then the earliest counts.
std::string Diagnosis::describe_collapse() const {
  std::optional<Sighting> first = first_collapse_;
  for (const auto& [head, since] : fallen_) {
    if (diverged_ && (!first || since.step < first->step)) first = since;
  }
  if (!first) return "";
  return fmt::format(
      "The entropy collapsed first in layer {}, head {}, at step {}: it fell to {:.2g} nats, with "
      "logits up to {:.3g}. At step {}, {} of the {} heads are under {} nats.",
      first->layer, first->head, first->step, std::max(first->entropy, 0.0), first->max_logit,
      step_, fallen_.size(), heads_, collapsed_entropy);
}

std::vector<std::string> Diagnosis::sentences() const {
  std::vector<std::string> found = {describe_collapse(), first_spike_};
  if (first_runaway_ && largest_) {
    found.push_back(fmt::format(
        "The logits passed {:g} at step {}, in layer {}, head {}, and reached {:.3g} at step {}.",
        runaway_logit, first_runaway_->step, first_runaway_->layer, first_runaway_->head,
        largest_->max_logit, largest_->step));
  }
  std::erase(found, "");
  return found;
}

}  // namespace clearhead
