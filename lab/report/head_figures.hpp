// Pictures of single heads at the end of a run, or on one text.
#pragma once

#include "lab/charts/figure.hpp"
#include "lab/inference/inspection.hpp"
#include "lab/report/folders.hpp"
#include "lab/report/history.hpp"

namespace clearhead::reporting {

struct RunHistory {
  const RunResult* run;
  std::string name;  // in legends and titles
  size_t style;
  History history = {};
};

// Layer-by-head maps of max logit and entropy. The runs share their colour scales.
Figures head_maps(const std::vector<RunHistory>& runs);

// From the run's patterns.safetensors, if it has one: every head, and the sharpest one enlarged.
// `number` tells the figures of one run from another's.
Figures pattern_figures(const RunHistory& run, size_t number);

// For `inspect`: the maps, and a figure of every head for each layer.
Figures inspection_maps(const Inspection& found);
Figures layer_figures(const TensorFile& patterns);
// Each measure against the models' steps, with a line for each group of layers.
Figures series_figures(const std::vector<Inspection>& series);

}  // namespace clearhead::reporting
