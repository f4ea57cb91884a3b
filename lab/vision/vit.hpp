// The Vision Transformer: an image becomes a sequence of patches, and a Transformer reads it.
//
// With vit_22b_block and pooling by attention, this is ViT-22B (Dehghani et al., arXiv 2302.05442).
// With ordinary blocks and a class token, it is the first ViT (Dosovitskiy et al., 2010.11929).
#pragma once

#include <cmath>

#include "lab/vision/grid.hpp"
#include "lab/vision/image_model.hpp"
#include "nn/attention/multi_head.hpp"
#include "nn/ops.hpp"

namespace clearhead::vision {

// The parallel block:   y = RMSNorm(x),   x + Attention(y) + MLP(y).
// Only the MLP has biases. QK-Norm is as the options have it, and is `rms` in the paper.
inline BlockOptions vit_22b_block(BlockOptions block) {
  block.branches = Branches::one_norm;
  block.rope = false;  // the positions are added to the patches
  block.mlp.activation = Activation::gelu_tanh;
  block.mlp.has_bias = true;
  return block;
}

// One learned query attends to all the patches, and so sums up the image in one vector.
struct AttentionPool : Module {
  AttentionPool(const BlockOptions& block, RandomKey key)
      : query(add_matrix({{"query", 1}}, block.attention.width, 1, key, Role::embedding)),
        attention(block.attention, key.fork("attention")),
        norm(block.attention.width, block.norm),
        mlp(block.attention.width, block.mlp, key.fork("mlp")) {
    add_module("attention", attention);
    add_module("mlp_norm", norm);
    add_module("mlp", mlp);
  }

  // From [batch, patches, width] to [batch, width]. The query itself is not added back.
  Tensor forward(const Tensor& x, Pass& pass) const {
    Pass own = {.statistics = pass.statistics, .patterns = pass.patterns};
    const Tensor z =
        attention.forward(expand(query, x.shape().with(1, 1)), {.site = {own}, .source = x});
    for (const auto& [name, metric] : own.metrics) pass.metrics["pool_" + name] = metric;
    return squeeze(z + mlp.forward(norm.forward(z)), 1);
  }

  Tensor query;
  MultiHeadAttention attention;
  Norm norm;
  MLP mlp;
};

struct ViTConfig {
  int64_t channels, patch, classes;
  int64_t side;          // of the grid of patches
  int64_t trained_side;  // of the grid for which the positions were learned
  std::vector<BlockOptions> blocks;
  bool has_class_token = false;  // which then takes the place of the pooling
};

struct ViT : ImageModel {
  ViT(ViTConfig given, uint64_t seed)
      : config(std::move(given)),
        encoder("encoder", config.blocks, seed),
        final_norm(width(), config.blocks[0].norm) {
    const auto table = [&](const char* name, int64_t rows, int64_t columns, double deviation) {
      return add_matrix({{name, rows}}, columns, deviation, RandomKey(seed), Role::embedding);
    };
    const int64_t pixels = config.channels * config.patch * config.patch;
    const int64_t tokens =
        config.trained_side * config.trained_side + (config.has_class_token ? 1 : 0);
    patch_weight = table("patches", width(), pixels, 1 / std::sqrt(pixels));
    patch_bias = add_bias({{"patches", width()}}, true);
    positions = table("positions", tokens, width(), 1);  // as large as a patch, to be noticed
    if (config.has_class_token) class_token = table("class_token", 1, width(), 0);
    add_module("", encoder);
    add_module("final_norm", final_norm);
    if (!config.has_class_token)
      add_module("pool", pool.emplace(config.blocks[0], RandomKey(seed).fork("pool")));
    classifier =
        table("classifier", config.classes, width(), 0);  // all classes start equally likely
    classifier_bias = add_bias({{"classifier", config.classes}}, true);
  }

  Tensor forward(const Tensor& images, Pass& pass) const override {
    Tensor x = linear(patches_of(images, config.patch, config.side), patch_weight, patch_bias);
    if (config.has_class_token) x = cat({expand(class_token, x.shape().with(1, 1)), x}, 1);
    x = x + interpolated(positions, config.trained_side, config.side);
    x = pass.dropout(x, config.blocks[0].dropout, 0);
    x = final_norm.forward(encoder.forward(x, pass));
    return linear(pool ? pool->forward(x, pass) : select(x, 1, 0), classifier, classifier_bias);
  }

  // ---- That is the model. The rest is for the lab.

  int64_t width() const { return config.blocks[0].attention.width; }
  std::vector<Stack*> stacks() override { return {&encoder}; }

  // Where the class token looks, or else all the queries on average.
  Tensor weight_on_patches(int64_t /*layer*/, const Tensor& weights) const override {
    const Tensor on_keys = config.has_class_token
                               ? slice(select(weights, 2, 0), 2, 1, weights.size(3))
                               : mean(weights, {2});
    return reshape(on_keys, {-1, config.side, config.side});
  }

  ViTConfig config;
  Tensor patch_weight, patch_bias, positions, class_token;
  Stack encoder;
  Norm final_norm;
  std::optional<AttentionPool> pool;
  Tensor classifier, classifier_bias;
};

}  // namespace clearhead::vision
