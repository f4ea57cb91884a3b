// Each remedy's plugin, which is defined beside it. Not part of the public header.
#pragma once

#include "nn/plugin.hpp"
#include "nn/remedies.hpp"

namespace clearhead::built_in {

Plugin qk_clip();
Plugin quack();
Plugin z_loss();
Plugin qk_precision();
Plugin mup();
Plugin qk_scale();
Plugin gate();
Plugin sink();
Plugin sigma_reparam();
Plugin scalable_softmax();
Plugin value_norm();

}  // namespace clearhead::built_in
