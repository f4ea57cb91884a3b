// The experiments of Wortsman et al., "Small-scale proxies for large-scale Transformer training
// instabilities" (arXiv 2309.14322). examples/paper/ has their sweeps.
#pragma once

#include "lab/paper/evidence.hpp"

namespace clearhead::paper {

struct Outcome {
  std::vector<Check> checks;
  charts::Figures figures;
};

struct Experiment {
  const char *name, *sweep, *title, *finding;
  Outcome (*judge)(const Runs& runs);
};

const std::vector<Experiment>& experiments();

}  // namespace clearhead::paper
