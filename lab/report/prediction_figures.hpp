// The `prediction` of a sweep.json, in words and pictures.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "lab/charts/figure.hpp"

namespace clearhead::reporting {

struct Prediction {
  std::string sentences;
  charts::Figures figures;
};

// Of one entry.
Prediction draw_prediction(const nlohmann::json& ladder);

}  // namespace clearhead::reporting
