// What a sweep found: sweep.json, and each variant's sensitivity to the learning rate.
#pragma once

#include "lab/sweep/plan.hpp"

namespace clearhead {

struct Spread {
  static Spread of(const std::vector<double>& values);

  double mean = NAN;
  double deviation = NAN;  // the sample's, so NaN for one value
  size_t count = 0;
};

// As sensitivity counts it.
double capped_loss(const RunSummary& run);

// A variant's runs, by their rate.
struct Curve {  // NOLINT(bugprone-exception-escape): moving a Json does not throw
  // For each seed that has ended at every rate: the mean over the rates of how much worse a run is
  // than the seed's best. No run counts as worse than its initial loss, and one that diverged
  // counts as that (Wortsman et al., 2023). There is none for a single rate.
  Spread sensitivity() const;

  Json variant;
  std::map<double, std::vector<const SweepRun*>> runs;
};

// In the order of the sweep, which must outlive them.
std::vector<Curve> curves_of(const Sweep& sweep);

Json describe_sweep(const Sweep& sweep);

}  // namespace clearhead
