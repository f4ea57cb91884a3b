// A pre-norm decoder with RMSNorm, RoPE, SwiGLU, tied embeddings and no biases. GPTConfig can
// swap those parts for GPT-2's, Llama's or Qwen's.
#pragma once

#include "attention/self_attention.hpp"
#include "layers.hpp"

namespace clearhead {

class MLP : public Module {
 public:
  MLP(const GPTConfig& config, RandomKey key);
  Tensor forward(const Tensor& x) const;

 private:
  Activation activation_;
  Tensor up_, up_bias_, down_, down_bias_;  // for SwiGLU, `up_` has the gate's rows too
};

class Block : public Module {
 public:
  Block(const GPTConfig& config, RandomKey key);
  Tensor forward(Tensor x, const AttentionCall& call) const;
  const SelfAttention& attention() const { return *attention_; }

 private:
  Norm attention_norm_;
  std::unique_ptr<SelfAttention> attention_;
  Norm mlp_norm_;
  MLP mlp_;
  double dropout_;
};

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
  const std::vector<Stabiliser>& stabilisers() const { return stabilisers_; }
  // Calls `step` inside every stabiliser's around_step, of which the first added is outermost.
  void run_step(const StepContext& context, const std::function<void()>& step) const;

  // No input can give a larger logit with the present gains: [layers, heads], or undefined.
  Tensor logit_bound() const;

  const GPTConfig& config() const { return config_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  Device device() const { return embedding_.table.device(); }
  DType dtype() const { return embedding_.table.dtype(); }

 private:
  std::pair<Tensor, Rotation> embed(const Tensor& ids, const Pass& pass) const;
  Tensor run_block(int64_t layer, const Tensor& x, const Rotation& rotation, Pass& pass) const;

  GPTConfig config_;
  Embedding embedding_;
  std::vector<Block> blocks_;
  Norm final_norm_;
  Tensor position_table_, output_table_;
  std::vector<Stabiliser> stabilisers_;
};

}  // namespace clearhead
