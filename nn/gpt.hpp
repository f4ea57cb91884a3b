// A pre-norm decoder with RMSNorm, RoPE, SwiGLU, tied embeddings and no biases. GPTConfig can
// swap those parts for GPT-2's, Llama's or Qwen's.
#pragma once

#include "block.hpp"

namespace clearhead {

class GPT : public Module {
 public:
  explicit GPT(const GPTConfig& config = {}, uint64_t seed = 0);

  // From ids [batch, length] to logits for each next token, [batch, length, vocabulary].
  Tensor forward(const Tensor& ids, Pass& pass) const;
  Tensor forward(const Tensor& ids) const;

  // For windows [batch, length + 1]: the cross-entropy of each token given those before it, plus
  // any terms that stabilisers add. The pass's metric "loss" is the cross-entropy alone.
  Tensor loss(const Tensor& windows, Pass& pass) const;
  Tensor loss(const Tensor& windows) const;

  // Hooks run in the order of adding. Add stabilisers before making an optimizer.
  void add_stabiliser(const std::string& name, Stabiliser stabiliser);
  const std::vector<Stabiliser>& stabilisers() const { return layers().stabilisers; }
  // Calls `step` inside every stabiliser's around_step, of which the first added is outermost.
  void run_step(const StepContext& context, const std::function<void()>& step) const;

  // No input can give a larger logit with the present gains: [layers, heads], or undefined.
  Tensor logit_bound() const;

  const GPTConfig& config() const { return config_; }
  uint64_t seed() const { return seed_; }  // for a stabiliser that has random weights of its own
  const std::vector<Block>& blocks() const { return layers().blocks; }
  Device device() const { return embedding_.table.device(); }
  DType dtype() const { return embedding_.table.dtype(); }

 private:
  // A graph that will run a block again holds these too, so it may outlive the model.
  struct Layers {
    Tensor run(int64_t layer, const Tensor& x, const Rotation& rotation, Pass& pass) const;

    std::vector<Block> blocks;
    std::vector<Stabiliser> stabilisers;
  };

  Layers& layers() const {
    require(layers_ != nullptr, "this GPT has been moved from");
    return *layers_;
  }

  Tensor embed(const Tensor& ids, const Tensor& positions, const Pass& pass) const;
  Tensor unembed(const Tensor& x) const;
  Tensor run_recomputed(int64_t layer, const Tensor& x, const Rotation& rotation, Pass& pass) const;
  void report_logit_bound(Pass& pass) const;

  GPTConfig config_;
  uint64_t seed_;
  Embedding embedding_;
  std::shared_ptr<Layers> layers_ = std::make_shared<Layers>();
  Norm final_norm_;
  Tensor position_table_, output_table_;
};

}  // namespace clearhead
