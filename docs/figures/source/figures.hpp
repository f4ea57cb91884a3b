// The lessons' figures. Their numbers come from the library, as they are drawn.
#pragma once

#include "clearhead.hpp"
#include "lab/charts/figure.hpp"

namespace clearhead::charts {

Figures lesson_diagrams();
Figures lesson_plots();

}  // namespace clearhead::charts
