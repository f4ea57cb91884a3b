// From the runs of a sweep to a verdict. An effect is measured once for each seed, so that it can
// be held against their spread.
#pragma once

#include "lab/charts/chart.hpp"
#include "lab/claims/verdict.hpp"
#include "lab/records/results.hpp"

namespace clearhead::paper {

// For the seeds that both have.
BySeed operator-(const BySeed& a, const BySeed& b);
BySeed operator-(const BySeed& a, double b);
BySeed operator-(double a, const BySeed& b);

// One part of a finding, which holds if its effect is above 0.
struct Check {
  // It holds if every seed shows it, and the mean is over twice its standard error.
  Verdict verdict() const;
  const char* verdict_name() const;
  std::string sentence() const;

  std::string claim, measure;
  BySeed effect;
};

// A sweep that has ended. Whatever an edited file leaves out gives no seeds, and so is untested.
class Runs {
 public:
  explicit Runs(SweepResults results) : sweep(std::move(results)) {}

  // The variants that have these settings, in the sweep's order, and the first and last of them.
  std::vector<SweepVariant> all(const Json& settings = Json::object()) const;
  SweepVariant first(const Json& settings = Json::object()) const;
  SweepVariant last(const Json& settings = Json::object()) const;

  // A metric's numbers on the last line that has it within this share of the run.
  static Measure metric(const std::string& name, double (*reduce)(const std::vector<double>&),
                        double at = 1);
  // Against the rate, with a line for each variant.
  charts::Figure against_rate(const charts::Caption& caption, const charts::Quantity& y,
                              const Measure& measure) const;
  // Against a swept setting, with a line for each rate.
  charts::Figure against_setting(const charts::Caption& caption, const charts::Quantity& x,
                                 const charts::Quantity& y, const Measure& measure) const;

  const SweepResults sweep;
};

BySeed at_highest_rate(const SweepVariant& variant, const Measure& measure);
BySeed at_lowest_rate(const SweepVariant& variant, const Measure& measure);

inline double final_loss(const RunResult& run) { return run.capped_loss(); }
inline double final_logit(const RunResult& run) { return run.max_logit; }

}  // namespace clearhead::paper
