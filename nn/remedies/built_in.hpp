// Each remedy's variant, which is defined beside it. Not part of the public header.
#pragma once

#include "nn/remedies.hpp"
#include "nn/variants.hpp"

namespace clearhead::built_in {

Variant qk_clip();
Variant quack();
Variant z_loss();
Variant qk_precision();

}  // namespace clearhead::built_in
