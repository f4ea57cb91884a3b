// Where and when a run went wrong, read from its lines of metrics.
#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace clearhead {

class Diagnosis {
 public:
  // A head has collapsed once its entropy has stayed under this many nats for this many steps:
  // each of its queries then gives nearly all of its weight to one key.
  static constexpr double collapsed_entropy = 0.1;
  static constexpr int64_t patience = 10;
  // Runs are known to fail once their logits pass this.
  static constexpr double runaway_logit = 1e4;
  // The loss has spiked when it is this many nats above the best mean of `patience` steps.
  static constexpr double spike = 1;

  void observe(const nlohmann::json& line);
  // None for a healthy run.
  std::vector<std::string> sentences() const;

 private:
  struct Sighting {
    int64_t step;
    size_t layer, head;
    double entropy, max_logit;
  };

  void observe_head(const Sighting& now);
  void observe_loss(double loss);
  bool has_lasted(const Sighting& since) const { return step_ - since.step + 1 >= patience; }
  std::string describe_collapse() const;

  int64_t step_ = 0;
  bool diverged_ = false;
  size_t heads_ = 0;
  // For each head that is under the threshold now, when it fell.
  std::map<std::pair<size_t, size_t>, Sighting> fallen_;
  std::optional<Sighting> first_collapse_, first_runaway_, largest_;
  std::deque<double> recent_losses_;
  double best_mean_loss_ = HUGE_VAL;
  std::string first_spike_;
};

}  // namespace clearhead
