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

// Such as "encoder.0" and "decoder.1.cross", from the run's attention_layers. It is empty unless
// the run names so many layers, which a GPT's does not.
std::vector<std::string> layer_names(const RunResult& run, size_t layers);

// Layer-by-head maps of max logit and entropy. The runs share their colour scales.
Figures head_maps(const std::vector<RunHistory>& runs);

// From the run's patterns.safetensors, if it has one: every head, and the sharpest one enlarged, or
// else each layer's cross-attention. `number` tells the figures of one run from another's.
Figures pattern_figures(const RunHistory& run, size_t number);

// For `inspect`: the maps, and a figure of every head for each layer.
Figures inspection_maps(const Inspection& found);
Figures layer_figures(const TensorFile& patterns);
// Each measure against the models' steps, with a line for each group of layers.
Figures series_figures(const std::vector<Inspection>& series);

}  // namespace clearhead::reporting
