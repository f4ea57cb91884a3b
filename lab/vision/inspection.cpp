#include "lab/vision/inspection.hpp"

#include "autograd/engine.hpp"
#include "autograd/record.hpp"
#include "nn/ops.hpp"

namespace clearhead::vision {

ImageInspection inspect_image(const ImageModel& model, const Tensor& pixels, bool with_weights) {
  const NoGrad only_looking;
  const auto on_cpu = [](const Tensor& x) { return x.to(Device::cpu).to(DType::f32); };
  Pass pass{.statistics = true, .patterns = with_weights};
  ImageInspection found = {on_cpu(squeeze(model.forward(pixels, pass), 0))};
  for (const std::string part : {"", "pool_"}) {
    const Metric& max_logit = pass.metrics[part + "max_logit"];
    for (size_t row = 0; row < max_logit.names.size(); ++row) {
      const auto metric = [&](const char* name) {
        return on_cpu(pass.metrics.at(part + name).reports[row]);
      };
      LayerInspection layer = {part.empty() ? max_logit.names[row] : "pool.attention",
                               metric("max_logit"), metric("entropy")};
      if (with_weights)
        layer.weight_on_patches =
            model.weight_on_patches(std::ssize(found.layers), metric("patterns"));
      found.layers.push_back(layer);
    }
  }
  return found;
}

NamedTensors differentiate_image(const ImageClassifier& classifier, const Tensor& pixels) {
  Pass pass;
  const Tensor logits = classifier.model->forward(pixels, pass);
  const Tensor loss = cross_entropy(logits, argmax(logits, 1));
  backward(loss);
  NamedTensors dump = {
      {"pixel_values", pixels}, {"logits", detach(squeeze(logits, 0))}, {"loss", detach(loss)}};
  for (const auto& [name, gradient] : classifier.model->gradients()) {
    const auto [stored, shape] = classifier.stored_as.empty() ? std::pair(name, gradient.shape())
                                                              : classifier.stored_as.at(name);
    dump["grad." + stored] = reshape(gradient, shape);
  }
  return dump;
}

}  // namespace clearhead::vision
