#include "lab/inference/patterns.hpp"

#include "autograd/record.hpp"
#include "lab/support/text.hpp"
#include "nn/ops.hpp"
#include "tensor/json.hpp"

namespace clearhead {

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

}  // namespace clearhead
