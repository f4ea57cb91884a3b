// How a module's list of parameters keeps up with members that a user assigns to.
#include <algorithm>

#include "nn/module.hpp"

namespace clearhead {

// Whoever watched either module now watches this one.
Module& Module::operator=(Module&& other) noexcept {
  if (this == &other) return *this;
  parameters_ = std::exchange(other.parameters_, {});
  buffers_ = std::exchange(other.buffers_, {});
  watched_ = std::exchange(other.watched_, {});
  for (const auto& address : std::exchange(other.addresses_, {}))
    *addresses_.emplace_back(address) = this;
  return *this;
}

Module::~Module() {
  for (const auto& address : addresses_) *address = nullptr;
}

void Module::watch(const std::string& name,
                   const std::function<std::optional<Tensor>(const Module&)>& member_of) {
  if (addresses_.empty()) addresses_.push_back(std::make_shared<const Module*>(this));
  const auto member = [address = addresses_[0], member_of] {
    return *address != nullptr ? member_of(**address) : std::nullopt;
  };
  watched_.push_back({name, member, member().value()});
  for (Parameter& parameter : parameters_) {
    if (parameter.name == name) parameter.member = member;
  }
}

const Parameters& Module::parameters() const {
  for (Watched& watched : watched_) {
    const std::optional<Tensor> now = watched.member();
    if (!now || now->is(watched.listed)) continue;
    const Tensor before = std::exchange(watched.listed, *now);
    auto place = std::find_if(parameters_.begin(), parameters_.end(),
                              [&](const Parameter& p) { return p.name == watched.name; });
    Parameter fresh(now->defined() ? *now : before, watched.name);
    fresh.member = watched.member;
    if (place != parameters_.end()) {
      fresh.role = place->role;
      place = parameters_.erase(place);
    }
    const auto is_tied = [&](const Parameter& other) { return other.value.is(*now); };
    if (!now->defined() || std::any_of(parameters_.begin(), parameters_.end(), is_tied)) continue;
    if (before.requires_grad() || !before.defined()) now->set_requires_grad();
    parameters_.insert(place, fresh);
  }
  return parameters_;
}

}  // namespace clearhead
