#include <clearhead/clearhead.hpp>
#include <clearhead/nn/module.hpp>

#include "nn/module.hpp"
#include "tensor/tensor.hpp"

namespace ch = clearhead;

int main() {
  const ch::GPT model({.layers = own_layers});
  const ch::Tensor loss =
      model.loss(ch::Corpus(ch::generate_stories(), 8).training_batch(own_batch, 0, 0));
  ch::backward(loss);
  const double slope = ch::l2_norm(model.gradients().at("embedding.table")).item();
  fmt::print("loss {:.2f}, gradient {:.2f}\n", loss.item(), slope);
  return loss.item() > 5 && slope > 0 ? 0 : 1;
}
