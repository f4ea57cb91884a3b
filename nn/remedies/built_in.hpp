// Each remedy's plugin, which is defined beside it. Not part of the public header.
#pragma once

#include "nn/plugin.hpp"
#include "nn/remedies.hpp"

namespace clearhead::built_in {

Plugin qk_clip();
Plugin quack();
Plugin z_loss();
Plugin qk_precision();

}  // namespace clearhead::built_in
