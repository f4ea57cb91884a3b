// From the max logits of a ladder of sizes, those of the next size up, and the rate at which it
// will fail. After Wortsman et al., who saw every run fail whose logits passed 10⁴.
#pragma once

#include "lab/records/results.hpp"

namespace clearhead {

constexpr double failing_logit = 1e4;

// An entry for each recipe that has ended at two sizes or more. docs/files.md has its keys.
Json predict(const SweepResults& sweep);

// Least squares on log-log axes: a line through up to three points, and a quadratic through more.
double fitted(const std::map<double, double>& points, double x);

// Where logits first pass failing_logit, between two rates on log-log axes. NaN if they never do.
double failing_rate(const std::map<double, double>& logit_by_rate);

}  // namespace clearhead
