// A list of blocks over [batch, length, width]: an encoder, a decoder, or the body of a GPT. It
// owns the stabilisers, RoPE's angles, recomputation and the statistics.
#pragma once

#include "block.hpp"

namespace clearhead {

struct StackInputs {
  Tensor mask = {};    // of self-attention: bool for padding, or floating for a bias on the logits
  Memory memory = {};  // for blocks with cross-attention
  // Bool [batch, length], false for padding, which the statistics then leave out. It is `mask` that
  // hides padding from the other tokens.
  Tensor real_tokens = {};
};

class Stack : public Module {
 public:
  // One attention layer of the stack.
  struct Attention {
    std::string name;  // such as "decoder.1.cross"
    const SelfAttention& module;
    AttentionOptions options;
  };

  // The name starts the names of its parameters and of its statistics, so two stacks in one model
  // need different names. Add a stack to your module with add_module("", stack).
  Stack(const std::string& name, const std::vector<BlockOptions>& blocks, uint64_t seed = 0);

  // A causal stack continues the tokens in the pass's cache, if there is one.
  Tensor forward(Tensor x, Pass& pass, const StackInputs& inputs = {}) const;

  // Hooks run in the order of adding. Add stabilisers before making an optimizer.
  void add_stabiliser(const std::string& name, Stabiliser stabiliser);
  const std::vector<Stabiliser>& stabilisers() const { return layers().stabilisers; }
  // Calls `step` inside every stabiliser's around_update, of which the first added is outermost.
  void run_update(const UpdateContext& context, const std::function<void()>& step) const {
    run_hooks(context, nullptr, step);
  }

  // No input can give a larger logit with the present gains: [attention layers, heads], or
  // undefined.
  Tensor logit_bound() const;

  const std::string& name() const { return name_; }
  uint64_t seed() const { return seed_; }  // for a stabiliser that has random weights of its own
  const std::vector<Block>& blocks() const { return layers().blocks; }
  const std::vector<Attention>& attentions() const {
    return layers().attentions;
  }  // by Site::layer
  // [attention layers, heads], which is the shape of a statistic, or of a number for each head.
  Shape heads_shape() const {
    return {std::ssize(attentions()), attentions()[0].module.options().heads};
  }

 protected:
  // For a model that has other parameters before its blocks.
  Stack(std::string name, uint64_t seed) : name_(std::move(name)), seed_(seed) {}
  void add_blocks(const std::vector<BlockOptions>& blocks);
  void run_hooks(const UpdateContext& context, const StepContext* of_gpt,
                 const std::function<void()>& step) const;

 private:
  // A graph that will run a block again holds these too, so it may outlive the stack.
  struct Layers {
    std::vector<Block> blocks;
    std::vector<Attention> attentions;
    std::vector<Stabiliser> stabilisers;
  };

  Layers& layers() const {
    require(layers_ != nullptr, "this model has been moved from");
    return *layers_;
  }

  // A GPT's stack, whose dropout masks and stabilisers' names are part of the format of its runs.
  bool is_gpts() const { return name_ == "blocks"; }
  Tensor bound_of(const Attention& attention) const;

  std::string name_;
  uint64_t seed_;
  std::shared_ptr<Layers> layers_ = std::make_shared<Layers>();
};

}  // namespace clearhead
