#include "lab/inference/patterns.hpp"

#include "autograd/record.hpp"
#include "lab/support/text.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"
#include "tensor/json.hpp"

namespace clearhead {
namespace {

TensorFile cross_patterns(const Metric& patterns, std::pair<Texts, Texts> labels) {
  Tensors layers;
  Texts names;
  for (size_t i = 0; i < patterns.names.size(); ++i) {
    const Tensor layer = slice(slice(select(patterns.reports[i], 0, 0), 1, 0, most_pattern_tokens),
                               2, 0, most_pattern_tokens);
    if (!patterns.names[i].ends_with(".cross") ||
        (!layers.empty() && layer.shape() != layers[0].shape()))
      continue;
    layers.push_back(layer);
    names.push_back(patterns.names[i]);
  }
  if (layers.empty()) return {};
  const auto listed = [](Texts texts, int64_t count) {
    while (std::ssize(texts) < count) texts.push_back(std::to_string(texts.size()));
    texts.resize(count);
    return Json(texts).dump();
  };
  return {{{"cross_patterns", stack(layers).to(Device::cpu).to(DType::f32)}},
          {{"layers", Json(names).dump()},
           {"query_tokens", listed(std::move(labels.first), layers[0].size(1))},
           {"key_tokens", listed(std::move(labels.second), layers[0].size(2))}}};
}

}  // namespace

Tensors attention_patterns(const GPT& model, const Tensor& ids) {
  const NoGrad only_looking;
  Pass pass{.last_logits_only = true, .patterns = true};
  model.forward(ids.to(model.device()), pass);
  return pass.metrics.at("patterns").reports;
}

TensorFile sample_patterns(const GPT& model, const Tensor& ids, const Tokenizer& tokenizer) {
  require((ids.rank() == 1 || ids.rank() == 2) && ids.numel() > 0,
          "sample_patterns: needs ids [length] or [batch, length], not {}", ids.shape());
  const Tensor window = ids.rank() == 1 ? ids : select(ids, 0, 0);
  const Tensor sample =
      slice(window, 0, 0, std::min({window.size(0), model.config().context, most_pattern_tokens}));
  const Tensor patterns = cat(attention_patterns(model, unsqueeze(sample, 0)));

  Json texts = Json::array();
  WholeCharacters characters;
  for (const double id : sample.to_vector())
    texts.push_back(characters.add(tokenizer.bytes_of(static_cast<int64_t>(id))));
  return {{{"ids", sample.to(Device::cpu)}, {"patterns", patterns.to(Device::cpu).to(DType::f32)}},
          {{"tokens", texts.dump()}}};
}

TensorFile sample_patterns(const Task& task, Tensors example, Device device) {
  const NoGrad only_looking;
  const std::pair<Texts, Texts> labels = task.cross_attention_labels(example);
  for (Tensor& x : example) x = x.to(device);
  Pass pass{.patterns = true};
  task.loss(example, pass);
  if (TensorFile cross = cross_patterns(pass.metrics["patterns"], labels); !cross.tensors.empty())
    return cross;
  Tensors layers = pass.metrics["patterns"].reports;
  if (layers.empty()) return {};
  const Shape shape = layers[0].shape();
  const int64_t length = std::min(shape[2], most_pattern_tokens);
  for (Tensor& layer : layers) {
    if (layer.shape() != shape || shape[2] != shape[3]) return {};
    layer = slice(slice(select(layer, 0, 0), 1, 0, length), 2, 0, length);
  }
  return {{{"ids", arange(length)}, {"patterns", stack(layers).to(Device::cpu).to(DType::f32)}}};
}

}  // namespace clearhead
