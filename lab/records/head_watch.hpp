// Following each head's entropy and largest logit through a run.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "lab/records/loss_curves.hpp"

namespace clearhead {

// Under this many nats, each of a head's queries gives nearly all of its weight to one key.
constexpr double sharp_entropy = 0.1;

class HeadWatch {
 public:
  struct Sighting {
    int64_t step = 0;
    // A log may have one number for each layer, or one for the whole model.
    std::optional<size_t> layer = {}, head = {};
    double entropy = NAN, max_logit = NAN;  // NaN if not measured
  };

  // `layer_names` may be empty, and the layers then go by their numbers.
  HeadWatch(double softcap, std::vector<std::string> layer_names)
      : softcap_(softcap), layer_names_(std::move(layer_names)) {}

  void observe(const nlohmann::json& line);

  // A run may stop being finite before anything has lasted. Then what had begun counts.
  Symptom find_collapse(bool diverged) const;
  Symptom find_growth() const;
  Symptom find_cap() const;

 private:
  struct Head {
    Sighting first, last;
    std::optional<Sighting> sharp_since = {}, capped_since = {}, large_since = {};
  };

  using Place = std::pair<std::optional<size_t>, std::optional<size_t>>;

  void follow(const Sighting& now);
  std::string place_of(const Sighting& sighting) const;
  bool has_lasted(const std::optional<Sighting>& since) const;
  bool has_run_away(const Head& head) const;
  size_t count(std::optional<Sighting> Head::*since) const;
  std::string tally(std::optional<Sighting> Head::*since, const std::string& state) const;
  std::optional<Sighting> first_to_collapse(bool at_once) const;

  double softcap_;
  std::vector<std::string> layer_names_;
  int64_t step_ = 0;
  std::optional<int64_t> first_logit_step_;
  double largest_at_start_ = 0;
  std::map<Place, Head> heads_;
  std::optional<Sighting> collapse_, runaway_, capped_, largest_;
};

}  // namespace clearhead
