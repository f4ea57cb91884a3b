// The model's forward pass and its loss. examples/tiny_gpt.cpp is the same with no options.
#include "nn/gpt.hpp"

#include "autograd/anomaly.hpp"
#include "nn/attention/positions.hpp"
#include "nn/hooks.hpp"
#include "nn/ops.hpp"
#include "nn/probes.hpp"
#include "tensor/create.hpp"

namespace clearhead {

GPT::GPT(const GPTConfig& config, uint64_t seed)
    : config_(config.resolved()),
      seed_(seed),
      embedding_(config.vocabulary, config.width, GPTConfig::weight_deviation, RandomKey(seed)),
      final_norm_(config) {
  require(config.learned_positions || config_.rotary_size() % 2 == 0,
          "RoPE turns channels in pairs, so {} cannot be {}",
          config_.attention == AttentionKind::mla ? "rope-dim"
          : config.rotary_share == 1              ? "the head size, width / heads,"
                                                  : "the rotary part of a head",
          config_.rotary_size());
  add_module("embedding", embedding_);
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string name = fmt::format("blocks.{}", layer);
    add_module(name,
               layers_->blocks.emplace_back(config_.of_layer(layer), RandomKey(seed).fork(name)));
  }
  add_module("final_norm", final_norm_);
  const auto add_table = [&](const std::string& name, int64_t rows) {
    return add_matrix({{name, rows}}, config.width, GPTConfig::weight_deviation, RandomKey(seed),
                      Role::embedding);
  };
  if (config.learned_positions) position_table_ = add_table("positions", config.longest_text());
  output_table_ =
      config.tied_embeddings ? embedding_.table : add_table("output", config.vocabulary);
}

Tensor GPT::Layers::run(int64_t layer, const Tensor& x, const Rotation& rotation,
                        Pass& pass) const {
  const GPTConfig& config = blocks[layer].config();
  const AttentionOptions options = {
      .causal = true, .softcap = config.softcap, .window = config.window};
  return blocks[layer].forward(x, {{pass, layer}, rotation, options, stabilisers});
}

Tensor GPT::forward(const Tensor& ids, Pass& pass) const {
  require(ids.rank() == 2 && ids.numel() > 0, "GPT: needs ids [batch, length], not {}",
          ids.shape());
  pass.extra_losses.clear();
  const Tensor positions = arange(ids.size(1), DType::i64, device()) + pass.first_position();
  Rotations rotations(positions, std::max(pass.text_length, pass.first_position() + ids.size(1)),
                      dtype());
  Tensor x = pass.dropout(embed(ids, positions, pass), config_.dropout, 0);
  for (int64_t layer = 0; layer < config_.layers; ++layer) {
    const ModuleScope named(fmt::format("blocks.{}", layer));
    const Rotation& rotation = rotations.of(blocks()[layer].config());
    x = pass.recompute ? run_recomputed(layer, x, rotation, pass)
                       : layers_->run(layer, x, rotation, pass);
    if (pass.probes) probes::report_stream(x, {pass, layer});
  }
  if (pass.cache != nullptr) pass.cache->advance(ids.size(1));
  if (pass.statistics) report_logit_bound(pass);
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
