// Swin Transformer v2 (Liu et al., arXiv 2111.09883). A patch attends only within its window, and
// every second block shifts the windows. Between stages the grid halves, and the width doubles.
#pragma once

#include <cmath>
#include <deque>

#include "lab/vision/grid.hpp"
#include "lab/vision/image_model.hpp"
#include "nn/attention/multi_head.hpp"
#include "nn/ops.hpp"
#include "tensor/create.hpp"

namespace clearhead::vision {

// Each branch has its LayerNorm after it, x + LN(f(x)), if the options have NormPlace::after.
// With the QK-Norm `cosine`, a logit is cos(q, k) · exp(min(s, ln 100)), where each head learns s.
inline BlockOptions swin_block(BlockOptions block) {
  block.norm.centred = block.norm.has_bias = true;
  block.rope = false;  // the position bias does its job
  block.attention.qkv_bias = block.attention.out_bias = block.mlp.has_bias = true;
  block.attention.key_bias = false;
  block.mlp.activation = Activation::gelu;
  return block;
}

// How one block divides its grid of patches. A grid that the windows do not fill is padded.
struct Windows {
  int64_t side, size, shift;  // of the grid, of a window, and of the roll

  int64_t padded_side() const { return (side + size - 1) / size * size; }

  // From [batch, side², channels] to [batch · windows, size², channels], and back.
  Tensor cut(const Tensor& x) const {
    const Tensor grid = with_side(reshape(x, {-1, side, side, x.size(2)}), padded_side());
    return cut_into_squares(rolled(grid, shift), size);
  }
  Tensor join(const Tensor& windows) const {
    const Tensor grid = rolled(join_squares(windows, size, padded_side()), -shift);
    return reshape(with_side(grid, side), {-1, side * side, windows.size(2)});
  }

  // The roll puts patches from opposite edges into one window, where they must not see each other.
  // This is true for the pairs that were neighbours before it: [windows, 1, size², size²].
  Tensor neighbours(Device device) const {
    const int64_t n = padded_side();
    const Tensor wrapped = (arange(n, DType::i64, device) >= n - shift).to(DType::i64);
    const Tensor regions =
        cut_into_squares(reshape(2 * unsqueeze(wrapped, 1) + wrapped, {1, n, n, 1}), size);
    return unsqueeze(regions == transpose(regions, 1, 2), 1);
  }
};

struct PositionBiasOptions {
  bool is_table = false;  // as in Swin v1, and not an MLP of the offset
  int64_t hidden = 512;
};

// What each head adds to a logit for the offset between the query's patch and the key's.
// None of its weights decays, so they all have the role of a gain.
struct PositionBias : Module {
  PositionBias(const PositionBiasOptions& options, int64_t heads, int64_t trained, RandomKey key)
      : trained_size(trained) {
    const auto matrix = [&](const char* name, int64_t rows, int64_t columns) {
      return add_matrix({{name, rows}}, columns, usual_deviation, key, Role::gain);
    };
    if (options.is_table) {
      table = matrix("table", (2 * trained - 1) * (2 * trained - 1), heads);
      return;
    }
    up = matrix("up", options.hidden, 2);
    up_bias = add_bias({{"up", options.hidden}}, true);
    down = matrix("down", heads, options.hidden);
  }

  // For each offset in a window, from (1 − size, 1 − size) to (size − 1, size − 1): [offsets,
  // heads].
  Tensor of_offsets(int64_t size) const {
    const int64_t n = 2 * size - 1;
    if (table.defined()) return interpolated(table, 2 * trained_size - 1, n);
    // t is ±8 at the edge of the trained window. The logarithm keeps u near ±1 far beyond it.
    const Tensor offset = arange(n, up.dtype(), up.device()) - (size - 1);
    const Tensor t = 8 * offset / std::max<int64_t>(trained_size - 1, 1);
    const Tensor u = expand(sign(t) * log(1 + abs(t)) / std::log(8), {n, n});
    const Tensor pairs = reshape(stack({transpose(u, 0, 1), u}, 2), {n * n, 2});
    return 16 * sigmoid(linear(relu(linear(pairs, up, up_bias)), down));
  }

  // [heads, size², size²]. Number the places by rows of n, and a difference numbers the offset.
  Tensor forward(int64_t size) const {
    const Tensor biases = of_offsets(size), line = arange(size, DType::i64, biases.device());
    const Tensor place = reshape(unsqueeze(line, 1) * (2 * size - 1) + line, {-1});
    return permute(embedding(biases, unsqueeze(place, 1) - place + biases.size(0) / 2), {2, 0, 1});
  }

  int64_t trained_size;
  Tensor table, up, up_bias, down;
};

struct SwinStage {
  std::vector<BlockOptions> blocks;
  int64_t window, shift;   // every second block shifts
  int64_t trained_window;  // which the position bias was learned for
};

struct SwinConfig {
  int64_t channels, patch, classes;
  int64_t side;  // of the first grid of patches
  std::vector<SwinStage> stages = {};
  PositionBiasOptions bias = {};
  double masked_logit = -HUGE_VAL;  // is added between patches that are not neighbours
};

// Ordinary multi-head attention within each window, with the bias and the mask on its logits.
struct WindowAttention : SelfAttention {
  WindowAttention(const AttentionLayerOptions& layer, const Windows& division,
                  int64_t trained_window, const SwinConfig& config, RandomKey key)
      : SelfAttention(layer),
        windows(division),
        masked_logit(config.masked_logit),
        attention(layer, key),
        bias(config.bias, layer.heads, trained_window, key.fork("position_bias")) {
    add_module("", attention);
    add_module("position_bias", bias);
  }

  Tensor forward(const Tensor& x, const AttentionCall& call) const override {
    AttentionCall biased = call;
    Tensor& mask = biased.options.mask = bias.forward(windows.size);
    if (windows.shift > 0) {
      mask = where(windows.neighbours(x.device()), mask, mask + masked_logit);
      mask = reshape(expand(mask, mask.shape().with_new(0, x.size(0))), mask.shape().with(0, -1));
    }
    return windows.join(attention.forward(windows.cut(x), biased));
  }

  Tensor logit_bound() const override {
    const Tensor bound = attention.logit_bound();
    return bound.defined() ? bound + amax(abs(bias.of_offsets(windows.size)), {0}) : bound;
  }
  std::vector<LogitPath> logit_paths() const override { return attention.logit_paths(); }

  Windows windows;
  double masked_logit;
  MultiHeadAttention attention;
  PositionBias bias;
};

// Four neighbouring patches become one of twice the width.
struct PatchMerging : Module {
  PatchMerging(int64_t grid_side, int64_t width, RandomKey key)
      : side(grid_side),
        weight(add_matrix({{"reduction", 2 * width}}, 4 * width, usual_deviation, key)),
        norm(2 * width) {
    add_module("norm", norm);
  }

  // The four are joined column by column: top left, bottom left, top right, bottom right.
  Tensor forward(const Tensor& x) const {
    const int64_t half = (side + 1) / 2, width = x.size(2);
    const Tensor grid = with_side(reshape(x, {-1, side, side, width}), 2 * half);
    const Tensor fours = permute(reshape(grid, {-1, half, 2, half, 2, width}), {0, 1, 3, 4, 2, 5});
    return norm.forward(linear(reshape(fours, {-1, half * half, 4 * width}), weight));
  }

  int64_t side;
  Tensor weight;
  LayerNorm norm;
};

struct Swin : ImageModel {
  Swin(SwinConfig given, uint64_t seed)
      : config(std::move(given)),
        patch_norm(width_of(config.stages[0])),
        final_norm(width_of(config.stages.back()), config.stages.back().blocks[0].norm) {
    const RandomKey key(seed);
    const int64_t width = width_of(config.stages[0]),
                  pixels = config.channels * config.patch * config.patch;
    patch_weight =
        add_matrix({{"patches", width}}, pixels, 1 / std::sqrt(pixels), key, Role::embedding);
    patch_bias = add_bias({{"patches", width}}, true);
    add_module("patch_norm", patch_norm);
    int64_t side = config.side;
    for (const SwinStage& stage : config.stages) {
      const std::string name = fmt::format("stage{}", stages.size());
      add_module("", stages.emplace_back(name, windowed_blocks(stage, side), seed));
      if (stages.size() == config.stages.size()) break;
      add_module(name + "_merging", mergings.emplace_back(side, width_of(stage), key.fork(name)));
      side = (side + 1) / 2;
    }
    add_module("final_norm", final_norm);
    classifier = add_matrix({{"classifier", config.classes}}, width_of(config.stages.back()),
                            usual_deviation, key, Role::embedding);
    classifier_bias = add_bias({{"classifier", config.classes}}, true);
    // The norm after each branch starts at zero, so a new block passes its input on unchanged.
    for (const auto& [name, weight] : weights()) {
      if (name.find(".after_") != name.npos) assign(weight, 0);
    }
  }

  std::vector<BlockOptions> windowed_blocks(const SwinStage& stage, int64_t side) {
    std::vector<BlockOptions> blocks = stage.blocks;
    for (size_t i = 0; i < blocks.size(); ++i) {
      const Windows division =
          windows.emplace_back(Windows{side, stage.window, i % 2 == 1 ? stage.shift : 0});
      blocks[i].make_self_attention = [&stage, division, this](const auto& layer, RandomKey key) {
        return std::make_unique<WindowAttention>(layer, division, stage.trained_window, config,
                                                 key);
      };
    }
    return blocks;
  }

  Tensor forward(const Tensor& images, Pass& pass) const override {
    Tensor x = linear(patches_of(images, config.patch, config.side), patch_weight, patch_bias);
    x = pass.dropout(patch_norm.forward(x), config.stages[0].blocks[0].dropout, 0);
    for (size_t i = 0; i < stages.size(); ++i) {
      x = stages[i].forward(x, pass);
      if (i < mergings.size()) x = mergings[i].forward(x);
    }
    return linear(mean(final_norm.forward(x), {1}), classifier, classifier_bias);
  }

  // ---- That is the model. The rest is for the lab.

  static int64_t width_of(const SwinStage& stage) { return stage.blocks[0].attention.width; }

  std::vector<Stack*> stacks() override {
    std::vector<Stack*> all;
    for (Stack& stage : stages) all.push_back(&stage);
    return all;
  }

  // The mean weight that each patch gets from the queries of its window.
  Tensor weight_on_patches(int64_t layer, const Tensor& weights) const override {
    const Windows& division = windows[layer];
    const Tensor on_keys = division.join(transpose(mean(weights, {2}), 1, 2));
    return reshape(transpose(on_keys, 1, 2), {-1, division.side, division.side});
  }

  SwinConfig config;
  Tensor patch_weight, patch_bias;
  LayerNorm patch_norm;
  std::vector<Windows> windows;  // of each block
  std::deque<Stack> stages;
  std::deque<PatchMerging> mergings;
  Norm final_norm;
  Tensor classifier, classifier_bias;
};

}  // namespace clearhead::vision
