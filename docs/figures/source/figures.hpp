// The lessons' figures. Their numbers come from the library, as they are drawn.
#pragma once

#include "clearhead.hpp"
#include "lab/charts/figure.hpp"

namespace clearhead::charts {

Figures lesson_diagrams();
Figures lesson_plots();
Figures vision_figures();

// From a file with a line for each `eval --json` of docs/vision.md's sweep of position biases.
Figures window_figures(const std::filesystem::path& results);

}  // namespace clearhead::charts
