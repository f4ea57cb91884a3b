// What `eval` found: each score against the sequence length, and a text's loss against position.
#pragma once

#include "lab/charts/chart.hpp"
#include "lab/records/results.hpp"

namespace clearhead::reporting {

// With a line for each run.
charts::Figures length_figures(const std::vector<RunResult>& runs);
// With a line for each variant, and charts of their own for each learning rate.
charts::Figures length_figures(const SweepResults& sweep);

}  // namespace clearhead::reporting
