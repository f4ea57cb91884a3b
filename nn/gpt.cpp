// The model's forward pass and its loss. examples/tiny_gpt.cpp is the same with no options.
#include "nn/gpt.hpp"

#include "autograd/anomaly.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"
#include "nn/probes.hpp"

namespace clearhead {

GPT::GPT(const GPTConfig& config, uint64_t seed)
    : Stack("blocks", seed),
      config_(config.resolved()),
      embedding_(config.vocabulary, config.width, GPTConfig::weight_deviation, RandomKey(seed)),
      final_norm_(config.width, config_.block(0).norm) {
  add_module("embedding", embedding_);
  std::vector<BlockOptions> layers(config.layers);
  for (int64_t layer = 0; layer < config.layers; ++layer) layers[layer] = config_.block(layer);
  add_blocks(layers);
  add_module("final_norm", final_norm_);
  const auto add_table = [&](const std::string& name, int64_t rows) {
    return add_matrix({{name, rows}}, config.width, GPTConfig::weight_deviation, RandomKey(seed),
                      Role::embedding);
  };
  if (config.learned_positions) position_table_ = add_table("positions", config.longest_text());
  output_table_ =
      config.tied_embeddings ? embedding_.table : add_table("output", config.vocabulary);
}

Tensor GPT::forward(const Tensor& ids, Pass& pass) const {
  require(ids.rank() == 2 && ids.numel() > 0, "GPT: needs ids [batch, length], not {}",
          ids.shape());
  pass.extra_losses.clear();
  Tensor x = Stack::forward(pass.dropout(embed(ids, pass), config_.dropout, 0), pass);
  const ModuleScope named("output");
  if (pass.last_logits_only) x = slice(x, 1, -1, x.size(1));
  return unembed(final_norm_.forward(x, pass.matmul_dtype));
}

Tensor GPT::loss(const Tensor& windows, Pass& pass) const {
  require(windows.rank() == 2 && windows.size(1) > 1,
          "GPT: a loss needs windows [batch, length + 1], not {}", windows.shape());
  const Tensor logits = forward(slice(windows, 1, 0, -1), pass);
  const ModuleScope named("loss");
  const Tensor targets = slice(windows, 1, 1, windows.size(1)),
               loss = cross_entropy(logits, targets);
  pass.report("loss", loss);
  if (pass.statistics) probes::report_log_z(logits, targets, loss, pass);
  return hooks::with_extra_losses(loss, logits, stabilisers(), pass);
}

Tensor GPT::forward(const Tensor& ids) const {
  Pass pass;
  return forward(ids, pass);
}

Tensor GPT::loss(const Tensor& windows) const {
  Pass pass;
  return loss(windows, pass);
}

}  // namespace clearhead
