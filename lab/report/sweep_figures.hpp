// What a sweep's runs ended at, summarised over seeds.
#pragma once

#include "lab/charts/chart.hpp"
#include "lab/report/folders.hpp"

namespace clearhead::reporting {

// A variant's loss at each rate at which one of its runs has ended.
Series loss_series(const SweepResults& sweep, size_t variant);

Figures sweep_figures(const SweepResults& sweep);

}  // namespace clearhead::reporting
