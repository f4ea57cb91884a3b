// Pass::recompute: a block keeps only its input, and runs again in the backward pass.
#include "autograd/recompute.hpp"
#include "nn/gpt.hpp"

namespace clearhead {

// The second run reports to a copy of the pass, so that nothing is counted twice.
Tensor GPT::run_recomputed(int64_t layer, const Tensor& x, const Rotation& rotation,
                           Pass& pass) const {
  Pass unreported = pass;
  unreported.extra_losses.clear();
  return recompute(
      [layers = layers_, layer, rotation, unreported,
       first = &pass](const Tensors& inputs) mutable {
        Pass spare = unreported;
        return layers->run(layer, inputs[0], rotation,
                           first != nullptr ? *std::exchange(first, nullptr) : spare);
      },
      {x});
}

}  // namespace clearhead
