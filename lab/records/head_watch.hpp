// Following each head's entropy and largest logit through a run.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace clearhead {

// Under this many nats, each of a head's queries gives nearly all of its weight to one key.
constexpr double sharp_entropy = 0.1;

class HeadWatch {
 public:
  struct Sighting {
    int64_t step = 0;
    size_t layer = 0, head = 0;
    double entropy = 0, max_logit = 0;  // NaN if not measured
  };

  // `layer_names` may be empty, and the layers then go by their numbers.
  HeadWatch(double softcap, std::vector<std::string> layer_names)
      : softcap_(softcap), layer_names_(std::move(layer_names)) {}

  void observe(const Sighting& now);
  void end_step();  // after all its heads

  // A run may stop being finite before anything has lasted. Then what had begun counts.
  std::string describe_collapse(bool diverged) const;
  std::string describe_cap() const;

 private:
  struct Head {
    Sighting first, last;
    std::optional<Sighting> sharp_since = {}, capped_since = {};
  };

  std::string place_of(const Sighting& sighting) const;
  bool has_lasted(const std::optional<Sighting>& since) const;
  bool has_run_away(const Head& head) const;
  size_t count(std::optional<Sighting> Head::*since) const;
  std::optional<Sighting> first_to_collapse(bool at_once) const;

  double softcap_;
  std::vector<std::string> layer_names_;
  int64_t step_ = 0;
  double largest_at_start_ = 0;
  std::map<std::pair<size_t, size_t>, Head> heads_;
  std::optional<Sighting> collapse_, runaway_, capped_, largest_;
};

}  // namespace clearhead
