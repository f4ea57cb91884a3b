#include "tensor/profile.hpp"

#include <utility>

namespace clearhead {
namespace {

thread_local Profile* active_profile = nullptr;
thread_local int open_groups = 0;

}  // namespace

Profile::Profile() : outer_(std::exchange(active_profile, this)) {}
Profile::~Profile() { active_profile = outer_; }

void Profile::count_flops(double flops) {
  if (active_profile != nullptr) active_profile->flops_ += flops * active_profile->threads_;
}

void Profile::stand_for(double threads) {
  if (active_profile != nullptr) active_profile->threads_ = threads;
}

void Profile::end_op(std::string_view name, std::string_view suffix) {
  if (active_profile == nullptr || open_groups > 0) return;
  const auto now = std::chrono::steady_clock::now();
  Cost& cost = active_profile->costs_[std::string(name).append(suffix)];
  cost.seconds +=
      std::chrono::duration<double>(now - std::exchange(active_profile->last_end_, now)).count();
  cost.flops += std::exchange(active_profile->flops_, 0);
  ++cost.calls;
}

ProfiledAs::ProfiledAs(std::string_view name, std::string_view suffix)
    : name_(name), suffix_(suffix) {
  ++open_groups;
}

ProfiledAs::~ProfiledAs() {
  --open_groups;
  Profile::end_op(name_, suffix_);
}

}  // namespace clearhead
